// Shows an embedded page only in the frame that its user's link was opened in.
//
// On Back, a browser loads a frame at its last address and ignores the `src` that the platform has just given it,
// though another user may have signed in there meanwhile. The server cannot tell this from Back within the frame. The
// window's name can: it lasts as long as the frame does, and the browser does not restore it.

{
  /** The fragment that a link adds to the address of its first page. */
  const OPENED = "#opened:";
  const page = document.documentElement;
  /** The page for signing in has no `frame`, and nothing to hide. */
  const { frame = "", signIn = "" } = page.dataset;

  const close = () => {
    page.hidden = true;
    window.name = "";
    window.stop();
    location.replace(signIn);
  };

  if (!frame) {
    window.name = "";
  } else if (location.hash.startsWith(OPENED)) {
    window.name = frame;
    const fragment = location.hash.slice(OPENED.length);
    history.replaceState(null, "", location.pathname + location.search + (fragment && `#${fragment}`));
  }

  if (window.name === frame) page.hidden = false;
  else close();

  // A browser may instead keep the platform's whole page in memory, with this frame in it.
  addEventListener("pagehide", ({ persisted }) => {
    if (persisted) page.hidden = true;
  });
  addEventListener("pageshow", ({ persisted }) => persisted && close());
}
