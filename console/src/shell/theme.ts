import { computed, effect, signal } from "@preact/signals";

const STORED_AS = "leveret-theme";
const system = matchMedia("(prefers-color-scheme: dark)");
const isSystemDark = signal(system.matches);
system.addEventListener("change", () => (isSystemDark.value = system.matches));

const chosen = signal(localStorage.getItem(STORED_AS));
export const isDark = computed(() => (chosen.value ? chosen.value === "dark" : isSystemDark.value));

effect(() => {
  document.documentElement.dataset.theme = isDark.value ? "dark" : "light";
});

/** A switch back to what the system has goes back to following the system. */
export function switchTheme(): void {
  const followsSystem = isDark.value !== isSystemDark.value;
  chosen.value = followsSystem ? null : isDark.value ? "light" : "dark";
  if (chosen.value) localStorage.setItem(STORED_AS, chosen.value);
  else localStorage.removeItem(STORED_AS);
}
