// Conveniences only: every page and form also works without this file.
"use strict";

const REFRESH_MS = 5000;
const TYPING_PAUSE_MS = 150;
const RESUBMIT_MS = 10000;
const root = document.documentElement;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// Before the first paint, so that the page does not flash.
root.dataset.theme = localStorage.getItem("kalends-theme") ?? "";

function switchTheme() {
  const systemIsDark = matchMedia("(prefers-color-scheme: dark)").matches;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : systemIsDark;
  root.dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem("kalends-theme", root.dataset.theme);
}

async function fetchPage(url, options) {
  const response = await fetch(url, options);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  return { ok: response.ok, page };
}

// The calendar is one tab stop, and the arrow keys move within it.

function makeTabStop(chosen) {
  const marks = all(".sheet .mark");
  chosen ??= marks.find((mark) => mark.ariaCurrent) ?? document.querySelector(".today .mark");
  chosen ??= marks[0];
  for (const mark of marks) mark.tabIndex = mark === chosen ? 0 : -1;
}

function markBeside(mark, key) {
  const marks = all(".sheet .mark");
  const index = marks.indexOf(mark);
  const here = mark.getBoundingClientRect();
  const nearest = (side) => {
    const distances = marks.map((other) => {
      const there = other.getBoundingClientRect();
      const rise = side * (there.top - here.top);
      return rise > 1 ? rise + 3 * Math.abs(there.left - here.left) : Infinity;
    });
    const least = Math.min(...distances);
    return least < Infinity ? marks[distances.indexOf(least)] : mark;
  };
  return {
    ArrowLeft: () => marks[index - 1],
    ArrowRight: () => marks[index + 1],
    ArrowUp: () => nearest(-1),
    ArrowDown: () => nearest(1),
    Home: () => marks[0],
    End: () => marks.at(-1),
  }[key]?.();
}

async function explain(mark) {
  for (const other of all(".sheet [aria-current]")) other.ariaCurrent = null;
  mark.ariaCurrent = "true";
  makeTabStop(mark);
  history.replaceState(null, "", mark.href);
  const { ok, page } = await fetchPage(mark.href);
  if (!mark.ariaCurrent) return;
  if (!ok) return location.reload();
  const panel = document.getElementById("why");
  panel.replaceChildren(...page.getElementById("why").childNodes);
  panel.scrollIntoView({ block: "nearest" });
}

// The editor shows only the fields that apply, and previews as one types.

function showFieldsThatApply(form) {
  for (const part of all("[data-for]", form)) {
    const group = part.closest("[data-group]");
    part.hidden = !part.dataset.for.split(" ").includes(group.querySelector("select").value);
  }
}

function startEditor(form) {
  let timer;
  let latest = 0;
  async function preview() {
    const turn = ++latest;
    const body = new URLSearchParams(new FormData(form));
    const { page } = await fetchPage(form.dataset.preview, { method: "POST", body });
    const answer = page.querySelector("main") ?? page.body;
    if (turn === latest) document.getElementById("preview").replaceChildren(...answer.childNodes);
  }
  function edited() {
    showFieldsThatApply(form);
    clearTimeout(timer);
    timer = setTimeout(preview, TYPING_PAUSE_MS);
  }
  form.addEventListener("input", edited);
  form.addEventListener("click", ({ target }) => {
    if (target.matches("[data-add]")) {
      const row = document.getElementById("blank-exclusion").content.firstElementChild;
      const added = document.getElementById("exclusions").appendChild(row.cloneNode(true));
      added.querySelector("select").focus();
    } else if (target.matches("[data-remove]")) {
      target.closest("[data-group]").remove();
      form.querySelector("[data-add]").focus();
    } else return;
    edited();
  });
  showFieldsThatApply(form);
}

// Parts marked data-live follow the server, except while someone is using them.

function isInUse(part) {
  const selection = getSelection();
  const isSelected = !selection.isCollapsed && selection.containsNode(part, true);
  return isSelected || part.matches(":hover, :focus-within, :has(:popover-open)");
}

async function refresh() {
  const address = location.href;
  const { ok, page } = await fetchPage(address);
  if (!ok) throw new Error("The page could not be refreshed");
  if (address !== location.href) return;
  for (const part of all("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (fresh && !isInUse(part) && !fresh.isEqualNode(part)) part.replaceWith(fresh);
  }
  if (!document.activeElement.matches(".mark")) makeTabStop();
}

async function keepFresh() {
  const stale = document.getElementById("stale");
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    if (!document.hidden) stale.hidden = await refresh().then(() => true, () => false);
  }
}

document.addEventListener("click", (event) => {
  const mark = event.target.closest(".sheet .mark");
  if (mark && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    explain(mark);
  }
  if (event.target.closest("#theme")) switchTheme();
  if (event.target.closest("#back")) history.back();
});

// A double click must not make two runs. Coming back to the page allows another change.
let isSubmitting = false;
addEventListener("pageshow", () => (isSubmitting = false));
document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (isSubmitting) return event.preventDefault();
  isSubmitting = true;
  // The person may stop a slow request, and stay on the page.
  setTimeout(() => (isSubmitting = false), RESUBMIT_MS);
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const search = document.querySelector("input[type=search]");
  const next = event.target.matches(".sheet .mark") && markBeside(event.target, event.key);
  const wantsSearch = event.key === "/" && !event.target.matches("input, textarea, select");
  if (next) makeTabStop(next);
  const destination = next || (wantsSearch && search);
  if (destination) {
    event.preventDefault();
    destination.focus();
  }
});

document.addEventListener("DOMContentLoaded", () => {
  makeTabStop();
  all("form[data-preview]").forEach(startEditor);
  if (document.querySelector("[data-live]")) keepFresh();
});
