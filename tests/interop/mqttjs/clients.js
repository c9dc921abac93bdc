// MQTT.js clients, steered by ../clients.py. Each line of input is a call, and gets a line back.

import { on, once } from "node:events";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import mqtt from "mqtt";

/** By client id. */
const clients = new Map();

const calls = {
  async connect(clientId, url, { ca, ...options }) {
    const settings = { ...options, clientId, ca: ca && readFileSync(ca), reconnectPeriod: 0 };
    const client = mqtt.connect(url, settings);
    // Before the CONNACK, since a resumed session's messages are right behind it.
    clients.set(clientId, { client, messages: on(client, "message") });
    await once(client, "connect");
  },

  async subscribe(clientId, filter) {
    await clients.get(clientId).client.subscribeAsync(filter, { qos: 2 });
  },

  async publish(clientId, topic, text, qos, retain) {
    await clients.get(clientId).client.publishAsync(topic, text, { qos, retain });
  },

  async receive(clientId) {
    const [topic, payload, { qos, retain }] = (await clients.get(clientId).messages.next()).value;
    return [topic, payload.toString(), qos, retain];
  },

  async end(clientId, isAbrupt) {
    await clients.get(clientId).client.endAsync(isAbrupt);
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...parameters] = JSON.parse(line);
  console.log(JSON.stringify((await calls[name](...parameters)) ?? null));
}
