import {
  Boxes,
  CalendarClock,
  FileJson,
  Gauge,
  KeyRound,
  Layers,
  type LucideIcon,
  Plug,
  ScrollText,
  Split,
  Users,
  Waypoints,
} from "lucide-preact";
import type { FunctionComponent } from "preact";
import type { Role } from "../api/session";
import { DefinitionsPage } from "../pages/admin/DefinitionsPage";
import { PermissionsPage } from "../pages/admin/PermissionsPage";
import { PoliciesPage } from "../pages/admin/PoliciesPage";
import { UsersPage } from "../pages/admin/UsersPage";
import { VhostsPage } from "../pages/admin/VhostsPage";
import { ConnectionPage } from "../pages/connections/ConnectionPage";
import { ConnectionsPage } from "../pages/connections/ConnectionsPage";
import { ExchangePage } from "../pages/exchanges/ExchangePage";
import { ExchangesPage } from "../pages/exchanges/ExchangesPage";
import { OverviewPage } from "../pages/overview/OverviewPage";
import { QueuePage } from "../pages/queues/QueuePage";
import { QueuesPage } from "../pages/queues/QueuesPage";
import { RoutingPage } from "../pages/routing/RoutingPage";
import { SchedulesPage } from "../pages/SchedulesPage";

export interface Section {
  page: string;
  title: string;
  icon: LucideIcon;
  View: FunctionComponent;
  /** The page for one of the things that it lists. */
  item?: { page: string; View: FunctionComponent };
  role?: Role;
}

const role = "administrator";

export const SECTIONS: Section[] = [
  { page: "", title: "Overview", icon: Gauge, View: OverviewPage },
  {
    page: "queues",
    title: "Queues",
    icon: Layers,
    View: QueuesPage,
    item: { page: "queue", View: QueuePage },
  },
  {
    page: "exchanges",
    title: "Exchanges",
    icon: Split,
    View: ExchangesPage,
    item: { page: "exchange", View: ExchangePage },
  },
  { page: "routing", title: "Routing", icon: Waypoints, View: RoutingPage },
  { page: "schedules", title: "Schedules", icon: CalendarClock, View: SchedulesPage },
  {
    page: "connections",
    title: "Connections",
    icon: Plug,
    View: ConnectionsPage,
    item: { page: "connection", View: ConnectionPage },
  },
  {
    page: "policies",
    title: "Policies",
    icon: ScrollText,
    View: PoliciesPage,
    role: "policymaker",
  },
  { page: "users", title: "Users", icon: Users, View: UsersPage, role },
  { page: "vhosts", title: "Virtual hosts", icon: Boxes, View: VhostsPage, role },
  { page: "permissions", title: "Permissions", icon: KeyRound, View: PermissionsPage, role },
  { page: "definitions", title: "Definitions", icon: FileJson, View: DefinitionsPage, role },
];

export function sectionOf(page: string): Section | undefined {
  return SECTIONS.find((section) => section.page === page || section.item?.page === page);
}
