// Filters the tree while one types. Without this, the form asks the server, which matches alike.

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

/**
 * Shows the leaves that have all of `wanted`, in themselves or above them, and counts them.
 * @param {Element} list
 * @param {string[]} wanted
 * @returns {number}
 */
function narrow(list, wanted) {
  let total = 0;
  /** @type {Element | undefined} */
  let last;
  for (const item of list.children) {
    const lacking = wanted.filter((word) => !wordsOf(item).includes(word));
    const below = item.querySelector(":scope > details > ul");
    const shown = below ? narrow(below, lacking) : Number(lacking.length === 0);
    below?.parentElement?.setAttribute("open", "");
    item.toggleAttribute("hidden", shown === 0);
    item.classList.remove("last");
    last = shown > 0 ? item : last;
    total += shown;
  }
  last?.classList.add("last");
  return total;
}

/** @param {HTMLInputElement} input */
function filterWhileTyping(input) {
  // A tree that the server cut or filtered lacks rows that may match.
  const list = document.querySelector("[data-whole] .tree > ul");
  const status = document.getElementById("shown");
  if (!list || !status) return;
  const all = status.textContent;
  const apply = () => {
    const wanted = plain(input.value).split(/\s+/).filter(Boolean);
    const shown = narrow(list, wanted);
    status.textContent = wanted.length > 0 ? `${shown} of ${all}` : all;
  };
  input.addEventListener("input", apply);
  // Going back, a browser restores what was typed.
  addEventListener("pageshow", () => input.value && apply());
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
