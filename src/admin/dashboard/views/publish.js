// Publishing a test message.

import { call } from "../core/api.js";
import { questionButton } from "../parts/actions.js";
import { choiceField, fieldRow, flagField, linesOf, textField } from "../parts/fields.js";

/** @param {string} [topic] To begin with. */
export function publishButton(topic = "") {
  const body = () => [
    textField("Topic", "topic", { required: true, defaultValue: topic }),
    textField("Payload", "payload", { rows: 5 }),
    textField("User properties", "properties", { rows: 2, placeholder: "name=value, one a line" }),
    fieldRow(
      choiceField("QoS", "qos", [
        ["1", "1"],
        ["0", "0"],
        ["2", "2"],
      ]),
      textField("Content type", "content_type"),
      flagField("Retain", "retain"),
    ),
  ];
  const question = { title: "Publish a message", body, verb: "Publish", isHarmless: true, run };
  return questionButton("Publish…", () => question);
}

/** @param {Record<string, string>} form */
async function run({ payload, properties, content_type, ...heading }) {
  const query = {
    ...heading,
    content_type: content_type || null,
    user_property: linesOf(properties),
  };
  const { has_subscribers } = await call("POST", "publish", query, { body: payload });
  if (has_subscribers === null) return "Scheduled the message.";
  return has_subscribers ? "Published the message." : "Published, and nothing is subscribed to it.";
}
