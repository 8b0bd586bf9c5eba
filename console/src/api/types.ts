// The parts of the management API's replies that the console reads. Times are in milliseconds.

export type Fields = Record<string, unknown>;

export interface Named {
  vhost: string;
  name: string;
}

export interface Page<T> {
  items: T[];
  page: number;
  page_count: number;
  filtered_count: number;
  total_count: number;
}

export interface Details {
  rate?: number;
  /** Newest first. */
  samples?: { sample: number; timestamp: number }[];
}

export interface MessageStats {
  publish_details?: Details;
  deliver_get_details?: Details;
  ack_details?: Details;
}

export interface Depths {
  messages_ready: number;
  messages_unacknowledged: number;
  messages_ready_details?: Details;
  messages_unacknowledged_details?: Details;
}

export type Discards = Partial<
  Record<"expired" | "overflowed" | "rejected" | "dead_lettered" | "refused", number>
>;

export interface ServerUse {
  memory_bytes: number;
  disk_used_bytes: number;
  disk_room_bytes: number;
  connection_limit: number;
  sync: { count: number; p50: number | null; p99: number | null } | null;
}

export interface Overview {
  product_version: string;
  object_totals: Record<"queues" | "exchanges" | "connections" | "consumers", number>;
  queue_totals: Depths;
  message_stats?: MessageStats;
  listeners?: { protocol: string; ip_address: string; port: number }[];
  leveret: {
    uptime: number;
    delayed: number;
    dead: number;
    discarded: Discards;
    unroutable: number;
    alarms: { name: string; reason: string }[];
    server: ServerUse | null;
  };
}

export interface Rate {
  count: number;
  period: number;
}

export type SettingValue = number | string | boolean | Rate | null;

export interface Queue extends Named, Depths {
  type: string;
  durable: boolean;
  auto_delete: boolean;
  exclusive: boolean;
  arguments: Fields;
  policy?: string | null;
  operator_policy?: string | null;
  effective_policy_definition?: Fields;
  consumers: number;
  consumer_details?: Consumer[];
  message_bytes_ready: number;
  message_stats?: MessageStats;
  leveret: {
    delayed: number;
    dead: number;
    damaged: number;
    paused: boolean;
    oldest_age?: number | null;
    failed: number;
    discarded: Discards;
    settings: Record<string, SettingValue>;
  };
}

export interface Consumer {
  consumer_tag: string;
  prefetch_count: number;
  ack_required: boolean;
  exclusive: boolean;
  active: boolean;
  queue: Named;
  channel_details: { connection_name?: string; user?: string };
  leveret?: { held: number };
}

export interface Payload {
  payload: string;
  payload_encoding: "string" | "base64";
  payload_bytes: number;
}

export interface Message extends Payload {
  exchange: string;
  routing_key: string;
  published_at: number;
  group?: string | null;
  properties: Fields & { headers?: Fields };
}

export interface Progress {
  done: number;
  total: number;
  text: string;
}

export interface Job {
  id: string;
  state: string;
  attempts: number;
  cancelling?: boolean;
  due_at: number | null;
  started_at: number | null;
  finished_at: number | null;
  errors: { attempt: number; at: number; reason: string }[];
  progress: Progress | null;
  result: Payload | null;
  message: Message | null;
}

export interface Exchange extends Named {
  type: string;
  durable: boolean;
  auto_delete: boolean;
  internal: boolean;
  arguments: Fields;
  policy?: string | null;
  leveret?: { unroutable: number; alternate?: string | null };
}

export interface Binding {
  vhost: string;
  source: string;
  destination: string;
  destination_type: "queue" | "exchange";
  routing_key: string;
  arguments: Fields;
  properties_key: string;
}

export interface Schedule extends Named {
  timing: string;
  time_zone: string | null;
  exchange: string;
  routing_key: string;
  paused: boolean;
  next_at: number | null;
  last_at: number | null;
  runs: number;
  problem: string | null;
}

export interface Connection extends Named {
  user: string;
  protocol: string;
  ssl: boolean;
  channels: number;
  connected_at: number;
  state: string;
  client_properties?: Fields;
  user_provided_name?: string;
}

export interface Channel {
  number: number;
  consumer_count?: number;
  prefetch_count?: number;
  messages_unacknowledged?: number;
  confirm?: boolean;
  transactional?: boolean;
}

export interface User {
  name: string;
  tags: string[];
}

export interface Vhost {
  name: string;
}

export interface Permission {
  user: string;
  vhost: string;
  configure: string;
  write: string;
  read: string;
}

export interface Policy extends Named {
  pattern: string;
  "apply-to": string;
  priority: number;
  definition: Fields;
}
