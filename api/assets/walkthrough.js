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

/** @param {HTMLElement} stop */
function isInView(stop) {
  const { top, bottom, height } = stop.getBoundingClientRect();
  return Math.min(bottom, innerHeight) - Math.max(top, 0) >= Math.min(height, 80) && height > 0;
}

// After scrolling, the keys are for the stop at the top of the window, and not for one out of sight.
function followScrolling() {
  if (current ? !isInView(current) : scrollY > 0) {
    const shown = stops.filter(isInView);
    setCurrent(shown.filter((stop) => stop.getBoundingClientRect().top <= 0).at(-1) ?? shown[0] ?? current);
  }
}

const place = () => (current ? stops.indexOf(current) : -1);

/** @type {Record<string, () => void>} */
const commands = {
  j: () => goTo(stops[place() + 1]),
  k: () => goTo(stops[Math.max(place() - 1, 0)]),
  n: () => {
    const onward = [...stops.slice(place() + 1), ...stops];
    goTo(onward.find((stop) => stop.matches(".unreviewed, .partial, :has(.news)")));
  },
  u: () => goTo(all("#unaccounted")[0]),
  o: () => own(".fold > summary")[0]?.click(),
  p: () => {
    const proofs = own(".proof");
    reveal(proofs[(proofs.findIndex((it) => it.hasAttribute("open")) + 1) % proofs.length]);
  },
  r: () => {
    // Nobody marks by a stray key what they cannot see.
    if (current && isInView(current)) {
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
      target.parentElement?.querySelector("button")?.click();
    } else if (key === "Escape") {
      target.closest("details")?.removeAttribute("open");
      current?.focus({ preventScroll: true });
    }
  } else if (!isModified && Object.hasOwn(commands, key) && !(event.repeat && key === "r")) {
    event.preventDefault();
    followScrolling();
    commands[key]?.();
  }
});

const followAddress = () => follow(document.getElementById(location.hash.slice(1)));
addEventListener("hashchange", followAddress);
document.addEventListener("focusin", (event) => follow(event.target));
document.addEventListener("pointerdown", (event) => follow(event.target));
followAddress();
all("#show-keys")[0]?.removeAttribute("hidden");

/**
 * For text whose block or thread is not on this page. Any button saves it.
 * @param {string} name
 * @returns {HTMLTextAreaElement}
 */
function addEditor(name) {
  const notice = Object.assign(document.createElement("div"), { className: "notice warn unsaved" });
  const area = Object.assign(document.createElement("textarea"), { name, rows: 3, ariaLabel: "Not saved" });
  const save = { className: "button primary", name: "action", value: `save ${name}`, textContent: "Save draft" };
  notice.append("You typed this in a place that is not on this page.", area);
  notice.append(Object.assign(document.createElement("button"), save));
  all(".pane")[0]?.prepend(notice);
  return area;
}

// A button saves all that is typed. This keeps it through a reload, a link and a request that fails.
function keepUnsavedText() {
  const key = `${all("#who")[0]?.textContent} ${location.pathname}`;
  const [arrival] = performance.getEntriesByType("navigation");
  const wasRedirected = arrival instanceof PerformanceNavigationTiming && arrival.type === "navigate" && arrival.redirectCount > 0;
  const wasSaved = wasRedirected && sessionStorage.getItem("sent") === key && document.referrer.includes(location.pathname);
  /** @type {Record<string, string>} */
  const typed = wasSaved ? {} : JSON.parse(sessionStorage.getItem(key) ?? "{}");
  const keep = () => sessionStorage.setItem(key, JSON.stringify(typed));
  sessionStorage.removeItem("sent");
  keep();
  const areas = new Map([...document.querySelectorAll("textarea")].map((area) => [area.name, area]));
  for (const [name, text] of Object.entries(typed).filter(([, text]) => text)) {
    const area = areas.get(name) ?? addEditor(name);
    area.value = text;
    reveal(area);
  }
  document.addEventListener("input", ({ target }) => {
    if (target instanceof HTMLTextAreaElement) {
      typed[target.name] = target.value;
      keep();
    }
  });
  all(".pane")[0]?.addEventListener("submit", () => sessionStorage.setItem("sent", key));
}

keepUnsavedText();
