import type { RefObject } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

const NEAR_END_PX = 24;

/**
 * Keeps the end in view, unless the reader has scrolled up. A change of `top` keeps their place while
 * content is added above, and one of `sent` goes to the end.
 */
export function useAnchoredScroll(top: unknown, sent: unknown): RefObject<HTMLDivElement | null> {
  const scroller = useRef<HTMLDivElement>(null);
  const seen = useRef({ isAtEnd: true, fromEnd: 0, top: 0 });

  useLayoutEffect(() => {
    const box = scroller.current;
    if (!box?.firstElementChild) return;
    const note = (): void => {
      const fromEnd = box.scrollHeight - box.scrollTop;
      const isNear = fromEnd - box.clientHeight < NEAR_END_PX;
      // Content may have grown since the page's own last scroll, so only going up leaves the end.
      const isAtEnd = isNear || (seen.current.isAtEnd && box.scrollTop >= seen.current.top);
      seen.current = { isAtEnd, fromEnd, top: box.scrollTop };
    };
    const growth = new ResizeObserver(() => {
      // A hidden pane has no size.
      if (box.clientHeight === 0) return;
      note();
      if (seen.current.isAtEnd) box.scrollTop = box.scrollHeight;
      note();
    });
    growth.observe(box);
    growth.observe(box.firstElementChild);
    box.addEventListener("scroll", note);
    return () => growth.disconnect();
  }, []);

  // biome-ignore lint/correctness/useExhaustiveDependencies: it runs because `top` has changed
  useLayoutEffect(() => {
    const box = scroller.current;
    if (box && !seen.current.isAtEnd) box.scrollTop = box.scrollHeight - seen.current.fromEnd;
  }, [top]);

  useLayoutEffect(() => {
    const box = scroller.current;
    if (box && sent) box.scrollTop = box.scrollHeight;
  }, [sent]);
  return scroller;
}
