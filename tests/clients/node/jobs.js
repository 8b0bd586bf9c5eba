import amqp from "amqplib";

export const QUEUE = "jobs";

/** Connects to AMQP_URL, and declares a durable queue that refuses messages once it has 1,000. */
export async function open() {
  const connection = await amqp.connect(process.env.AMQP_URL ?? "amqp://localhost");
  const channel = await connection.createConfirmChannel();
  await channel.assertQueue(QUEUE, {
    maxLength: 1000,
    arguments: { "x-overflow": "reject-publish" },
  });
  return { connection, channel };
}
