// The walkthrough's keys, the outline's place, and text that has not been saved yet.
// Everything else on the page works without this.

/**
 * @param {string} selector
 * @param {ParentNode} [within]
 * @returns {HTMLElement[]}
 */
function all(selector, within = document) {
  return [...within.querySelectorAll(selector)].filter((found) => found instanceof HTMLElement);
}

const stops = all(".stop");
/** @type {HTMLElement | undefined} */
let current;

/** @param {HTMLElement | undefined} stop */
function setCurrent(stop) {
  current?.classList.remove("current");
  current = stop;
  current?.classList.add("current");
  const id = (stop?.closest("#unaccounted") ?? stop)?.id;
  for (const link of all("#outline a")) {
    link.ariaCurrent = link.getAttribute("href") === `#${id}` ? "location" : null;
  }
}

/** @param {HTMLElement | undefined} stop */
function goTo(stop) {
  if (stop) {
    setCurrent(stop);
    history.replaceState(null, "", `#${stop.id}`);
    stop.tabIndex = -1;
    stop.focus({ preventScroll: true });
    stop.scrollIntoView();
    const [side] = all(".side");
    if (side && getComputedStyle(side).position === "sticky") {
      all("#outline [aria-current]")[0]?.scrollIntoView({ block: "nearest" });
    }
  }
}

/** @param {EventTarget | null} target */
function follow(target) {
  const stop = target instanceof Element ? target.closest(".stop") : null;
  if (stop instanceof HTMLElement) {
    setCurrent(stop);
  }
}

/** @param {Element | null | undefined} element Opens every fold around it. */
function reveal(element) {
  const stop = element?.closest(".stop");
  for (const fold of [stop?.querySelector(":scope > .fold"), element?.closest("details")]) {
    if (fold instanceof HTMLDetailsElement) {
      fold.open = true;
    }
  }
}

/**
 * @param {string} selector
 * @returns {HTMLElement[]} The current stop's own, and not those of a stop inside it.
 */
function own(selector) {
  return current ? all(selector, current).filter((it) => it.closest(".stop") === current) : [];
}

const place = () => (current ? stops.indexOf(current) : -1);

/** @type {Record<string, () => void>} */
const commands = {
  j: () => goTo(stops[place() + 1]),
  k: () => goTo(stops[Math.max(place() - 1, 0)]),
  n: () => {
    const onward = [...stops.slice(place() + 1), ...stops];
    goTo(onward.find((stop) => stop.matches(".unreviewed, .partial")));
  },
  u: () => goTo(all("#unaccounted")[0]),
  o: () => own(".fold > summary")[0]?.click(),
  p: () => {
    const proofs = own(".proof");
    reveal(proofs[(proofs.findIndex((it) => it.hasAttribute("open")) + 1) % proofs.length]);
  },
  r: () => {
    // Nobody marks by a stray key what they cannot see.
    const box = current?.getBoundingClientRect();
    if (box && box.bottom > 0 && box.top < innerHeight) {
      own(".mark button")[0]?.click();
    }
  },
  c: () => {
    const [area] = (current?.closest("#unaccounted") ?? current)?.querySelectorAll(".editor.comment textarea") ?? [];
    reveal(area);
    if (area instanceof HTMLElement) {
      area.focus();
    }
  },
  "?": () => all("#keys")[0]?.togglePopover(),
};

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  const isModified = event.ctrlKey || event.metaKey || event.altKey;
  if (target instanceof HTMLTextAreaElement) {
    if (key === "Enter" && isModified) {
      target.form?.querySelector("button")?.click();
    } else if (key === "Escape") {
      target.closest("details")?.removeAttribute("open");
      current?.focus({ preventScroll: true });
    }
  } else if (!isModified && Object.hasOwn(commands, key) && !(event.repeat && key === "r")) {
    event.preventDefault();
    commands[key]?.();
  }
});

const followAddress = () => follow(document.getElementById(location.hash.slice(1)));
addEventListener("hashchange", followAddress);
document.addEventListener("focusin", (event) => follow(event.target));
document.addEventListener("pointerdown", (event) => follow(event.target));
followAddress();
all("#show-keys")[0]?.removeAttribute("hidden");

// Every button loads the page anew, which must not cost what is typed in another form.
function keepUnsavedText() {
  const [arrival] = performance.getEntriesByType("navigation");
  const wasAccepted = arrival instanceof PerformanceNavigationTiming && arrival.type === "navigate" && arrival.redirectCount > 0;
  const sent = sessionStorage.getItem("sent");
  if (sent && wasAccepted) {
    sessionStorage.removeItem(sent);
  }
  sessionStorage.removeItem("sent");
  const reviewer = all("#who")[0]?.textContent;
  for (const area of document.querySelectorAll("textarea")) {
    const key = `${reviewer} ${location.pathname} ${area.dataset.key}`;
    const text = sessionStorage.getItem(key);
    if (text) {
      area.value = text;
      reveal(area);
    }
    area.addEventListener("input", () => sessionStorage.setItem(key, area.value));
    area.form?.addEventListener("submit", () => sessionStorage.setItem("sent", key));
  }
}

keepUnsavedText();
