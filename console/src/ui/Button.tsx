import type { LucideIcon } from "lucide-preact";
import type { ButtonHTMLAttributes, VNode } from "preact";

interface Props extends ButtonHTMLAttributes<HTMLButtonElement> {
  icon?: LucideIcon;
  tone?: "primary" | "danger" | "destructive" | "quiet";
}

export function Button({ icon: Icon, tone, children, ...rest }: Props): VNode {
  return (
    <button type="button" class={`button ${tone ?? ""}`} {...rest}>
      {Icon && <Icon size={15} />}
      {children}
    </button>
  );
}

export function IconButton({ label, ...rest }: Props & { label: string; icon: LucideIcon }): VNode {
  return <Button tone="quiet" title={label} aria-label={label} {...rest} />;
}
