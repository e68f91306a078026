// Checks requests as other senders' receivers do. Its argument is a list of {scheme, secret, headers, body} in JSON,
// and it prints whether each was accepted.
import { createHmac } from "node:crypto";
import { verifyAsync } from "@noble/ed25519";
import { verify as verifyGitHub } from "@octokit/webhooks-methods";
import Stripe from "stripe";

const mac = (secret, text, encoding) => createHmac("sha256", secret).update(text).digest(encoding);

const schemes = {
  stripe({ secret, headers, body }) {
    try {
      return Boolean(Stripe.webhooks.constructEvent(body, headers["stripe-signature"], secret));
    } catch (error) {
      if (error.type === "StripeSignatureVerificationError") return false;
      throw error;
    }
  },
  github: ({ secret, headers, body }) => verifyGitHub(secret, body, headers["x-hub-signature-256"]),
  shopify: ({ secret, headers, body }) => headers["x-shopify-hmac-sha256"] === mac(secret, body, "base64"),
  slack({ secret, headers, body }) {
    const time = headers["x-slack-request-timestamp"];
    const isRecent = Math.abs(Date.now() / 1000 - Number(time)) < 300;
    return isRecent && headers["x-slack-signature"] === `v0=${mac(secret, `v0:${time}:${body}`, "hex")}`;
  },
  // Here the secret is the public key.
  async v1a({ secret, headers, body }) {
    const key = Buffer.from(secret.replace("whpk_", ""), "base64");
    const signed = Buffer.from(`${headers["webhook-id"]}.${headers["webhook-timestamp"]}.${body}`);
    const entries = headers["webhook-signature"].split(" ").filter((entry) => entry.startsWith("v1a,"));
    const verdicts = entries.map((entry) => verifyAsync(Buffer.from(entry.slice(4), "base64"), signed, key));
    return (await Promise.all(verdicts)).includes(true);
  },
};

const requests = JSON.parse(process.argv[2]);
console.log(JSON.stringify(await Promise.all(requests.map((request) => schemes[request.scheme](request)))));
