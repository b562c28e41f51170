// Filters the tree while one types, and keeps the filter in the address.
// Without this, the form asks the server, which matches alike.

/**
 * @param {string} text
 * @returns {string}
 */
function plain(text) {
  return text.toLowerCase().replaceAll("[.]", ".");
}

/** @type {WeakMap<Element, string>} */
const wordsByItem = new WeakMap();

/**
 * A branch's own words, or a leaf's.
 * @param {Element} item
 * @returns {string}
 */
function wordsOf(item) {
  let words = wordsByItem.get(item);
  if (words === undefined) {
    const isLeaf = item.classList.contains("leaf");
    const parts = isLeaf ? [...item.querySelectorAll("[data-words]")] : [item.querySelector("summary")];
    words = plain(parts.map((part) => part?.textContent).join(" "));
    wordsByItem.set(item, words);
  }
  return words;
}

const marks = document.getElementById("tree")?.dataset.marks?.split(" ") ?? [];

/**
 * @param {Element} item
 * @param {string} word
 * @returns {boolean}
 */
function has(item, word) {
  if (marks.includes(word)) {
    return [...item.querySelectorAll(":scope > .line .badge")].some((badge) => badge.textContent === word);
  }
  return /^\d+$/.test(word) ? wordsOf(item).split(/[ ,]/).includes(word) : wordsOf(item).includes(word);
}

/**
 * Shows the leaves that have all of `wanted`, in themselves or above them, and counts them.
 * @param {Element} list
 * @param {string[]} wanted
 * @param {boolean} isAskedFor
 * @returns {number}
 */
function narrow(list, wanted, isAskedFor) {
  let total = 0;
  /** @type {Element | undefined} */
  let last;
  for (const item of list.children) {
    const lacking = wanted.filter((word) => !has(item, word));
    const below = item.querySelector(":scope > details > ul");
    const shown = below ? narrow(below, lacking, isAskedFor) : Number(isAskedFor && lacking.length === 0);
    below?.parentElement?.setAttribute("open", "");
    item.toggleAttribute("hidden", shown === 0);
    item.classList.remove("last");
    last = shown > 0 ? item : last;
    total += shown;
  }
  last?.classList.add("last");
  return total;
}

const filterInAddress = () => new URLSearchParams(location.search).getAll("filter").join(" ");

/** @param {string} typed */
function putInAddress(typed) {
  const address = new URL(location.href);
  address.searchParams.delete("filter");
  if (typed) address.searchParams.set("filter", typed);
  history.replaceState(null, "", address);
}

/** @param {HTMLInputElement} input */
function filterWhileTyping(input) {
  const [rows, removed] = document.querySelectorAll("[data-whole] .tree > ul");
  const status = document.getElementById("shown");
  if (!status) return;
  const answered = status.textContent;
  const apply = () => {
    const wanted = plain(input.value).split(/\s+/).filter(Boolean);
    // A tree that the server cut lacks rows that may match.
    if (!rows || !removed) {
      const isAnswered = input.value === filterInAddress();
      status.textContent = isAnswered ? answered : "Press Enter to filter";
      if (!isAnswered && !input.value) input.form?.submit();
      return;
    }
    const [shown, gone] = [narrow(rows, wanted, true), narrow(removed, wanted, wanted.includes("removed"))];
    const all = status.dataset.all ?? "";
    status.textContent = gone > 0 ? `${gone} removed` : wanted.length > 0 ? `${shown} of ${all}` : all;
    document.getElementById("show-all")?.toggleAttribute("hidden", wanted.length === 0);
    putInAddress(input.value.trim());
  };
  input.addEventListener("input", apply);
  document.getElementById("show-all")?.addEventListener("click", () => {
    input.value = "";
    apply();
  });
  // Going back, a browser may restore other text than the address has.
  addEventListener("pageshow", () => {
    input.value = filterInAddress();
    if (input.value) apply();
  });
}

/** @param {HTMLInputElement} input */
function focusOnSlash(input) {
  input.setAttribute("aria-keyshortcuts", "/");
  input.title = "Press / to filter, and Escape to clear";
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === input || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    input.focus();
    input.select();
  });
}

const filter = document.getElementById("filter");
if (filter instanceof HTMLInputElement) {
  filterWhileTyping(filter);
  focusOnSlash(filter);
}
