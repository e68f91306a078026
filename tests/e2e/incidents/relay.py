"""A strict mail relay: relay.py FOLDER. The folder has its `cert` and `key`, and gets its `port` and its `mail`.

Like Google's, it refuses a greeting that is no name. It demands STARTTLS and then a password. It answers 450 to each
address that has a file in `busy`. If there is a file `crowded`, it turns the second sign-in away with a 554.
"""

import asyncio
import itertools
import pathlib
import ssl
import sys

from aiosmtpd.handlers import Mailbox
from aiosmtpd.smtp import SMTP, AuthResult

folder = pathlib.Path(sys.argv[1])
sign_ins = itertools.count(1)


class Relay(Mailbox):
    async def handle_EHLO(self, server, session, envelope, hostname, responses):
        if hostname.startswith("[") or "." not in hostname:
            return ["421 4.7.0 Try again later, closing connection"]
        session.host_name = hostname
        return responses

    async def handle_RCPT(self, server, session, envelope, address, options):
        if (folder / "busy" / address).exists():
            return "450 4.2.1 Mailbox busy"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    def prepare_message(self, session, envelope):
        message = super().prepare_message(session, envelope)
        message["X-Greeting"] = session.host_name
        return message


def authenticate(server, session, envelope, mechanism, given):
    if next(sign_ins) == 2 and (folder / "crowded").exists():
        return AuthResult(success=False, handled=False, message="554 5.7.0 Too many connections")
    return AuthResult(success=(given.login, given.password) == (b"mail@platform.example", b"p@ss/word"), handled=False)


async def main():
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(folder / "cert", folder / "key")
    relay = Relay(folder / "mail")
    rules = {"tls_context": tls, "require_starttls": True, "auth_required": True, "authenticator": authenticate}
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: SMTP(relay, hostname="relay.test", **rules), "127.0.0.1", 0)
    (folder / "port").write_text(str(server.sockets[0].getsockname()[1]))
    await server.serve_forever()


asyncio.run(main())
