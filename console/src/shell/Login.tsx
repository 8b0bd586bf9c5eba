import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { logIn } from "../api/session";
import { useAction } from "../ui/action";
import { Button } from "../ui/Button";
import { Form, Input } from "../ui/Form";
import { Notice } from "../ui/Layout";
import { dismiss } from "../ui/Toasts";

export function Login(): VNode {
  const { run, isPending, error } = useAction(dismiss);
  const page = useRef<HTMLElement>(null);
  useEffect(() => page.current?.querySelector("input")?.focus(), []);
  return (
    <main class="login" ref={page}>
      <Form
        class="card fields"
        onSubmit={(values) => run(() => logIn(values("username"), values("password")))}
      >
        <img src="icon.svg" alt="" width={44} height={44} />
        <h1>Log in to Leveret</h1>
        <Input label="User" name="username" autocomplete="username" required />
        <Input
          label="Password"
          name="password"
          type="password"
          autocomplete="current-password"
          required
        />
        {error && <Notice tone="bad">{error.message}</Notice>}
        <Button type="submit" tone="primary" aria-busy={isPending}>
          Log in
        </Button>
        <small>
          On a new server, and from its own machine, both are <code>guest</code>.
        </small>
      </Form>
    </main>
  );
}
