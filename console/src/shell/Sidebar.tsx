import { LogOut, Menu, Moon, Search, Sun } from "lucide-preact";
import type { VNode } from "preact";
import { useContext, useState } from "preact/hooks";
import { CurrentUser, logOut, useMay } from "../api/session";
import { go, linkTo, pageName, param, scope } from "../route";
import { useAction } from "../ui/action";
import { Button, IconButton } from "../ui/Button";
import { openDialog } from "../ui/Dialog";
import { Choice } from "../ui/Form";
import { Name } from "../ui/Text";
import { useVhosts } from "../ui/vhosts";
import { type Section, sectionOf, SECTIONS } from "./pages";
import { Palette } from "./Palette";
import { isDark, switchTheme } from "./theme";

export function Sidebar(): VNode {
  const user = useContext(CurrentUser);
  const may = useMay();
  const { run } = useAction();
  const [isUnfolded, setUnfolded] = useState(false);
  const current = sectionOf(pageName.value);
  const link = (section: Section) => (
    <a
      key={section.page}
      href={linkTo(section.page)}
      aria-current={section === current && "page"}
      onClick={() => setUnfolded(false)}
    >
      <section.icon size={17} strokeWidth={1.75} />
      {section.title}
    </a>
  );
  const managed = SECTIONS.filter(({ role }) => role && may(role));

  return (
    <aside class={`sidebar ${isUnfolded ? "unfolded" : ""}`}>
      <div class="brand">
        <img src="icon.svg" alt="" width={26} height={26} />
        <span>Leveret</span>
        <IconButton
          icon={Menu}
          label="Menu"
          aria-expanded={isUnfolded}
          onClick={() => setUnfolded(!isUnfolded)}
        />
      </div>
      <Button
        icon={Search}
        aria-keyshortcuts="Control+K Meta+K"
        onClick={() => {
          setUnfolded(false);
          openDialog(<Palette />);
        }}
      >
        Go to… <kbd>Ctrl K</kbd>
      </Button>
      <ScopeChoice page={current?.page ?? ""} />
      <nav aria-label="Sections">
        {SECTIONS.filter(({ role }) => !role).map(link)}
        {managed.length > 0 && <small>Manage</small>}
        {managed.map(link)}
      </nav>
      <footer>
        <Name>{user.name}</Name>
        <IconButton
          icon={isDark.value ? Sun : Moon}
          label={isDark.value ? "Use the light theme" : "Use the dark theme"}
          onClick={switchTheme}
        />
        <IconButton icon={LogOut} label="Log out" onClick={() => run(logOut)} />
      </footer>
    </aside>
  );
}

function ScopeChoice({ page }: { page: string }): VNode | null {
  const vhosts = useVhosts();
  if (vhosts.length <= 1 && !scope.value) return null;
  const options = new Set([...vhosts, scope.value].filter(Boolean));
  return (
    <Choice
      aria-label="Show virtual host"
      options={[["", "All virtual hosts"], ...options]}
      value={scope.value}
      onChoose={(vhost) => go(linkTo(page, { in: vhost, search: param("search") }))}
    />
  );
}
