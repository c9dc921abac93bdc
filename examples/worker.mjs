// Does jobs with MQTT.js, and answers for each once it is over.

import mqtt from "mqtt";

const host = process.env.MQTT_HOST ?? "localhost";
const port = Number(process.env.MQTT_PORT ?? 1883);
const JOBS_AT_ONCE = 4;

/**
 * Your work goes here. Throw to have the job retried.
 * @param {Buffer} payload
 */
async function handle(payload) {
  await new Promise((resolve) => process.stdout.write(`working on ${payload}\n`, resolve));
}

const client = mqtt.connect({
  host,
  port,
  protocolVersion: 5,
  properties: { receiveMaximum: JOBS_AT_ONCE },
  resubscribe: false,
});
client.on("error", console.error);
client.on("connect", () => {
  const properties = { userProperties: { "divvy-ack": "explicit" } };
  client.subscribeAsync("$share/workers/jobs/#", { qos: 1, properties }).catch(console.error);
});
client.on("message", async (_topic, payload, packet) => {
  let answer = "done";
  try {
    await handle(payload);
  } catch (error) {
    console.error(error);
    answer = "retry";
  }
  const token = packet.properties?.userProperties?.["divvy-job"];
  if (token) client.publish(`$job/${token}/${answer}`, "", { qos: 1 });
});
