// The entry of the thread that keeps a client's Consume streams alive while its handlers block.

import { parentPort, workerData } from "node:worker_threads";
import { Connection } from "../connection.js";
import type { Opening } from "./protocol.js";
import { Subscription } from "./subscription.js";

const connection = new Connection(workerData);

parentPort?.on("message", (opening: Opening) => new Subscription(connection, opening));
