import { useQuery } from "@tanstack/preact-query";
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { forgetUser, queries, WHOAMI } from "./queries";
import { get, Refusal, send } from "./request";
import type { User } from "./types";

export type Role = "policymaker" | "administrator";

export const CurrentUser = createContext<User>({ name: "", tags: [] });

/** Null while nobody is logged in, and undefined until the server has said. */
export function useWhoami(): User | null | undefined {
  return useQuery({
    queryKey: WHOAMI,
    queryFn: whoami,
    refetchInterval: (query) => (query.state.data === null ? false : 3000),
  }).data;
}

async function whoami(): Promise<User | null> {
  try {
    return await get<User>("whoami");
  } catch (error) {
    if (!(error instanceof Refusal && error.status === 401)) throw error;
    queries.removeQueries({ queryKey: ["api"] });
    return null;
  }
}

/** Only decides what is offered. The server decides what is allowed. */
export function useMay(): (role?: Role) => boolean {
  const { tags } = useContext(CurrentUser);
  return (role) => !role || tags.includes(role) || tags.includes("administrator");
}

export async function logIn(username: string, password: string): Promise<void> {
  await send("POST", "session", { username, password });
  const user = await whoami();
  if (!user) throw new Error("The browser did not keep the login. Allow cookies for this site.");
  queries.setQueryData(WHOAMI, user);
}

export async function logOut(): Promise<void> {
  await send("DELETE", "session");
  await queries.cancelQueries();
  forgetUser();
}
