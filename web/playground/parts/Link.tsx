import type { ComponentChildren, JSX } from "preact";
import { go, hrefOf, type Place, place } from "../model/navigation.ts";

export function Link({ to, children }: { to: Place; children: ComponentChildren }): JSX.Element {
  const open = (click: MouseEvent): void => {
    // Those open a new tab.
    if (click.ctrlKey || click.metaKey || click.shiftKey) return;
    click.preventDefault();
    go(to);
  };
  const isCurrent = hrefOf(to) === hrefOf(place.value);
  return (
    <a href={hrefOf(to)} aria-current={isCurrent ? "page" : undefined} onClick={open}>
      {children}
    </a>
  );
}
