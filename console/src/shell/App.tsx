import type { VNode } from "preact";
import { isUnreachable } from "../api/request";
import { CurrentUser, useWhoami } from "../api/session";
import { Notice } from "../ui/Layout";
import { Login } from "./Login";
import { Shell } from "./Shell";

export function App(): VNode {
  const user = useWhoami();
  if (user === null) return <Login />;
  if (user === undefined) {
    return (
      <main class="login">
        {isUnreachable.value && <Notice tone="warn">The server is not answering.</Notice>}
      </main>
    );
  }
  return (
    <CurrentUser.Provider value={user}>
      <Shell key={user.name} />
    </CurrentUser.Provider>
  );
}
