import type { ComponentChildren, JSX } from "preact";

type Props<Name> = {
  names: readonly Name[];
  chosen: Name;
  choose: (name: Name) => void;
  /** How many things wait under a tab. */
  counts: Partial<Record<string, number>>;
  children: ComponentChildren;
};

const STEPS: Record<string, number> = { ArrowLeft: -1, ArrowRight: 1 };

export function Tabs<Name extends string>({
  names,
  chosen,
  choose,
  counts,
  children,
}: Props<Name>): JSX.Element {
  const move = (key: KeyboardEvent): void => {
    const step = STEPS[key.key];
    const next = step && names.at((names.indexOf(chosen) + step) % names.length);
    if (!next) return;
    choose(next);
    document.getElementById(`tab-${next}`)?.focus();
  };
  return (
    <>
      <div role="tablist" aria-label="Details" onKeyDown={move}>
        {names.map((name) => (
          <button
            key={name}
            id={`tab-${name}`}
            type="button"
            role="tab"
            aria-selected={name === chosen}
            aria-controls="panel"
            tabIndex={name === chosen ? 0 : -1}
            onClick={() => choose(name)}
          >
            {name} {!!counts[name] && <span class="badge">{counts[name]}</span>}
          </button>
        ))}
      </div>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <div role="tabpanel" id="panel" aria-labelledby={`tab-${chosen}`} tabIndex={0}>
        {children}
      </div>
    </>
  );
}
