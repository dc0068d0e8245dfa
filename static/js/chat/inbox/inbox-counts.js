/** The counts beside "Approvals" in the top bar, and on that page's tabs. */

import { api } from "../../api.js";
import { find, showText } from "../../dom.js";
import { gettext, locale, ngettext } from "../../i18n.js";
import { showWaiting } from "../attention.js";

/** @import { Counts } from "../shapes.js" */

const REST_MS = 2000; // between two counts of the questions, since each call that changes could bring one

/** @type {Counts} */
let counts = { count: 0, own: 0, failed: 0 };
let questions = 0;
let isCounting = false;
let isStale = false;

/** @param {Counts} latest */
export function showCounts(latest) {
  counts = latest;
  draw();
  countQuestions();
}

/** Counts the user's waiting calls whose tool asks, or on which a signer has had the last word. */
export async function countQuestions() {
  isStale = true;
  if (isCounting) return;
  isCounting = true;
  while (isStale) {
    isStale = false;
    const page = await api("GET", "/approvals?own=true&questioned=true&limit=1").catch(() => null);
    questions = page?.count ?? questions; // a socket that is back counts again
    draw();
    await new Promise((resolve) => setTimeout(resolve, REST_MS));
  }
  isCounting = false;
}

function draw() {
  const { count, own, failed } = counts;
  const texts = {
    ".count": count + own > 0 && (count + own).toLocaleString(locale),
    ".to-sign": count > 0 && count.toLocaleString(locale),
    ".to-approve": own > 0 && own.toLocaleString(locale),
    ".failures": failed && gettext("%(count)s failed", { count: failed.toLocaleString(locale) }),
    ".questions": questions && ngettext("%(count)s question", "%(count)s questions", questions),
  };
  for (const [selector, text] of Object.entries(texts))
    for (const badge of document.querySelectorAll(`:is(.inbox, .views) :is(${selector})`))
      if (badge instanceof HTMLElement) showText(badge, text || null);
  // Someone who has nothing to sign comes for their own calls.
  find(document, ".inbox", HTMLAnchorElement).search = !count && !failed && (own || questions) ? "view=own" : "";
  showWaiting(count + own);
}
