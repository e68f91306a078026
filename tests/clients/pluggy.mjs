// Manages an application's endpoints with Pluggy's own SDK, and leaves one that wants `item/updated`.
import assert from "node:assert/strict";
import { PluggyClient } from "pluggy-sdk";

// Without this variable the SDK would call Pluggy itself.
assert.equal(new URL(process.env.PLUGGY_API_URL).hostname, "127.0.0.1");

const [clientId, clientSecret, url] = process.argv.slice(2);
const client = new PluggyClient({ clientId, clientSecret });

const first = await client.createWebhook("all", `${url}?first`);
assert.deepEqual([first.event, first.url, first.disabledAt], ["all", `${url}?first`, null]);
assert.ok(first.createdAt instanceof Date && first.updatedAt instanceof Date);
assert.deepEqual(await client.fetchWebhook(first.id), first);

const second = await client.createWebhook("item/created", url, { "X-Token": "old" });
assert.ok((await client.updateWebhook(second.id, { enabled: false })).disabledAt instanceof Date);
const change = { event: "item/updated", headers: { "X-Token": "new" }, enabled: true };
const changed = await client.updateWebhook(second.id, change);
assert.deepEqual([changed.event, changed.url, changed.disabledAt], ["item/updated", url, null]);
assert.deepEqual(await client.fetchWebhooks(), { total: 2, totalPages: 1, page: 1, results: [first, changed] });

await client.deleteWebhook(first.id);
await assert.rejects(client.fetchWebhook(first.id), { code: 404, message: "Endpoint not found." });
console.log(changed.id);
