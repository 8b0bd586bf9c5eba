// Prints the given number of messages as JSON, and acks each.
import { open, QUEUE } from "./jobs.js";

let wanted = Number(process.argv[2]);
const { connection, channel } = await open();

await channel.prefetch(10);
await channel.consume(QUEUE, async (message) => {
  if (message === null) throw new Error("the server ended the consumer");
  if (wanted === 0) return;
  const { messageId: id, contentType: type, headers } = message.properties;
  console.log(JSON.stringify({ id, type, headers, body: message.content.toString() }));
  channel.ack(message);
  if (--wanted === 0) {
    await channel.close();
    await connection.close();
  }
});
