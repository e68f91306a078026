// Publishes an event and lists it, through the types that openapi-typescript generated into `carteiro.d.ts`.
import createClient from "openapi-fetch";
import type { paths } from "./carteiro.js";

const [baseUrl, key, tenant_key] = process.argv.slice(2);
const client = createClient<paths>({ baseUrl, headers: { authorization: `Bearer ${key}` } });

const body = { tenant_key, event_type: "order.paid", event_data: { order: 1042 } };
const published = await client.POST("/v1/events", { body, params: { header: { "Idempotency-Key": "order-1042" } } });
if (!published.data) throw new Error(published.error.description);

const query = { event_id: published.data.event_id, cursor: "" };
const listed = await client.GET("/v1/webhooks", { params: { query } });
if (!listed.data) throw new Error(listed.error.description);

const rows: [string, unknown][] = listed.data.data.map((webhook) => [webhook.status, webhook.webhook_data?.event_data]);
console.log(JSON.stringify(rows));
