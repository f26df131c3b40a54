const HOLDERS = '.page-head, .panel, .notice, .review-item, main';

/**
 * When the control that has the focus leaves the page, a browser starts again from the top. This gives the focus to
 * the part of the page that held the control. The next row's button would be nearer, but a second Enter would press it.
 */
export function keepFocus(): () => void {
  let focused: Element | undefined;
  let holders: HTMLElement[] = [];
  const onFocus = ({ target }: Event): void => {
    if (!(target instanceof Element) || target.closest('dialog')) return;
    focused = target;
    holders = [...document.querySelectorAll<HTMLElement>(HOLDERS)].filter((each) => each.contains(target));
  };
  const changes = new MutationObserver(() => {
    if (focused?.isConnected !== false || document.activeElement !== document.body) return;
    const holder = holders.findLast((each) => each.isConnected) ?? document.querySelector('main');
    holder?.setAttribute('tabindex', '-1');
    holder?.focus({ preventScroll: true });
  });
  changes.observe(document.body, { childList: true, subtree: true });
  addEventListener('focusin', onFocus);
  return () => {
    changes.disconnect();
    removeEventListener('focusin', onFocus);
  };
}
