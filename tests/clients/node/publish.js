// Sends each line of input with the given routing key, all before the first wait for a confirm,
// and prints what became of each.
import { text } from "node:stream/consumers";
import { open } from "./jobs.js";

const bodies = (await text(process.stdin)).split("\n");
const { connection, channel } = await open();

const returned = new Map();
channel.on("return", ({ fields, properties }) => {
  // @ts-expect-error: amqplib's types leave out a return's own fields.
  const { replyCode, replyText } = fields;
  returned.set(properties.messageId, `returned ${replyCode} ${replyText}`);
});

const outcomes = bodies.map((body, number) => {
  const options = {
    persistent: true,
    mandatory: true,
    contentType: "text/plain",
    messageId: String(number),
    headers: { number, urgent: true, tags: ["a", 1.5] },
  };
  return new Promise((resolve) => {
    // A message's return comes before its confirm.
    channel.publish("", process.argv[2], Buffer.from(body), options, (error) => {
      resolve(error ? "refused" : (returned.get(options.messageId) ?? "confirmed"));
    });
  });
});
console.log((await Promise.all(outcomes)).join("\n"));
await connection.close();
