/** What the pages say of a call: its name, its status, its signatures and its outcome. */

import { inOrder } from "../../dom.js";
import { gettext, locale } from "../../i18n.js";
import { user as me } from "../kept.js";

/** @import { Call } from "../shapes.js" */

const LIST = new Intl.ListFormat(locale);
const TIME = new Intl.DateTimeFormat(locale, { dateStyle: "medium", timeStyle: "short" });

/** @type {Record<string, string>} */
export const STATUSES = {
  previewing: gettext("taking its preview"),
  pending: gettext("waiting for approval"),
  awaiting_countersign: gettext("waiting for signers"),
  approved: gettext("starting"),
  running: gettext("running"),
  succeeded: gettext("done"),
  failed: gettext("failed"),
  unknown: gettext("outcome unknown"),
  denied: gettext("denied"),
  expired: gettext("expired"),
  blocked: gettext("blocked"),
  invalid: gettext("invalid, not run"),
  cancelled: gettext("cancelled"),
  undone: gettext("undone"),
};

/**
 * Whether it waits for a person.
 * @param {Call} call
 */
export function isWaiting({ status }) {
  return status === "pending" || status === "awaiting_countersign";
}

/**
 * Whether its tool waits for its user's answer.
 * @param {Call} call
 */
export function isAsking({ questions }) {
  return questions.some(({ action }) => action === null);
}

/**
 * Whether it has yet to end.
 * @param {Call} call
 */
export function isOpen(call) {
  return isWaiting(call) || ["previewing", "approved", "running"].includes(call.status);
}

/** @param {Iterable<string>} names */
export function listOf(names) {
  return LIST.format(names);
}

/**
 * In the browser's zone.
 * @param {string} iso
 */
export function timeOf(iso) {
  return TIME.format(new Date(iso));
}

/**
 * The call in one line.
 * @param {Call} call
 */
export function nameOf({ summary, title, shown }) {
  return summary ?? [title, shown[0]?.value.slice(0, 60)].filter(Boolean).join(" · ");
}

/**
 * @param {Call} call
 * @param {boolean} signing
 */
export function askingOf({ read_only }, signing) {
  const effect = read_only ? gettext("Only reads") : gettext("Changes data");
  return `${effect} · ${signing ? gettext("needs your signature") : gettext("needs your approval")}`;
}

/**
 * Whether its reader can only watch it here: it is in a shared conversation, or it is for a routine's approvers.
 * @param {Call} call
 */
export function isWatched(call) {
  const asks = call.status === "pending" || isAsking(call);
  return Boolean(call.shared_by || (call.deciders && asks && !call.is_approver));
}

/**
 * For someone who can only watch these calls: whom they wait for.
 * @param {Call[]} calls
 */
export function waitingOf(calls) {
  const pending = calls.find(({ status }) => status === "pending");
  const user = pending?.deciders || pending?.shared_by;
  if (user) return gettext("Waiting for %(user)s to decide", { user });
  return gettext("Waiting for %(groups)s", { groups: listOf(new Set(calls.flatMap(({ awaited }) => awaited))) });
}

/**
 * The latest approval by its user, which holds their note and files for the signers.
 * @param {Call} call
 */
export function sendingOf({ decisions }) {
  return decisions.findLast(({ stage, approved }) => stage === "user" && approved);
}

/**
 * The signatures that count for a group: its latest, since earlier ones lapse when the call changes.
 * @param {Call["decisions"]} decisions
 * @param {{group: string, signed: number}} need
 */
function countedFor(decisions, { group, signed }) {
  const given = decisions.filter((each) => each.approved && each.group === group);
  return given.slice(Math.max(0, given.length - signed));
}

/**
 * Those who signed the call as it now is. Calls from release 0.1.0 have no `needs`.
 * @param {Call} call
 */
function signersOf({ decisions, needs }) {
  const counted = needs.flatMap((need) => countedFor(decisions, need));
  const sinceSent = decisions.slice(decisions.findLastIndex(({ stage }) => stage === "user") + 1);
  return new Set((counted.length ? counted : sinceSent).filter(({ approved }) => approved).map(({ user }) => user));
}

/**
 * Who has let a call go on: which of a routine's approvers, and which signers.
 * @param {Call} call
 */
export function approvalsOf(call) {
  if (call.status === "pending") return [];
  const last = call.decisions.findLast(({ stage }) => stage === "user");
  const approver = call.deciders && last?.approved ? [gettext("Approved by %(user)s.", { user: last.user })] : [];
  return [...approver, ...signaturesOf(call)];
}

/**
 * A line for each group: how many signatures it wants, and whose it has.
 * @param {Call} call
 */
function signaturesOf({ needs, decisions }) {
  return needs.map(({ group, signatures, signed, passkey }) => {
    const names = countedFor(decisions, { group, signed }).map((each) => {
      const { user, on_behalf_of: member } = each;
      const name = member ? gettext("%(user)s for %(member)s", { user, member }) : user;
      return each.passkey ? gettext("%(name)s (passkey)", { name }) : name;
    });
    const values = { group, signed, signatures, names: listOf(names) };
    const count = names.length
      ? gettext("%(group)s: %(signed)s of %(signatures)s signed, by %(names)s.", values)
      : gettext("%(group)s: %(signed)s of %(signatures)s signed.", values);
    return passkey && signed < signatures ? `${count} ${gettext("A signature needs a passkey.")}` : count;
  });
}

/** @param {Call} call */
export function repeatOf({ repeated_at }) {
  return repeated_at && gettext("The identical call was started on %(time)s.", { time: timeOf(repeated_at) });
}

/**
 * Why a preview has no fields, if there is one and it has none.
 * @param {Call} call
 */
export function previewProblemOf({ preview }) {
  if (!preview || preview.status === "succeeded") return null;
  /** @type {Record<string, string>} */
  const words = {
    failed: gettext("The preview failed."),
    unknown: gettext("The preview failed."),
    too_large: gettext("The preview is not shown."),
  };
  return `${words[preview.status] ?? gettext("The preview was not taken.")} ${preview.notice ?? ""}`.trim();
}

/**
 * The status of a call that does not wait, with who decided it.
 * @param {Call} call
 */
export function statusWordsOf(call) {
  const { status, decisions, edited } = call;
  if (status === "denied") {
    const user = decisions.at(-1)?.user ?? "";
    return user === me ? gettext("denied by you") : gettext("denied by %(user)s", { user });
  }
  if (call.undone) return STATUSES.undone;
  if (isAsking(call)) return gettext("waiting for an answer");
  if (status !== "succeeded") return STATUSES[status];
  if (!decisions.length) return gettext("allowed");
  const signers = signersOf(call);
  if (signers.size) return gettext("countersigned by %(users)s", { users: listOf(signers) });
  const user = sendingOf(call)?.user;
  if (user !== me) return user && call.deciders ? gettext("approved by %(user)s", { user }) : STATUSES.succeeded;
  return edited ? gettext("edited and approved by you") : gettext("approved by you");
}

/**
 * Why it ended as it did, if that needs saying.
 * @param {Call} call
 */
export function noticeOf(call) {
  const [notice, detail] = [call.notice ?? "", call.detail?.slice(0, 300) ?? ""];
  if (call.status === "denied") return inOrder(call.decisions.at(-1)?.reason ?? "");
  if (call.finding) return inOrder(`${notice} ${call.finding}`);
  if (call.status === "unknown") {
    return inOrder(`${notice} ${gettext("It may or may not have taken effect. Check before you try again.")}`);
  }
  if (call.partial) {
    return inOrder(`${notice} ${detail}\n${gettext("Part of it may have taken effect. Check before you try again.")}`);
  }
  return inOrder(`${notice} ${detail}`.trim());
}

/**
 * For a signer: what became of a call that no longer waits for them.
 * @param {Call} call
 */
export function outcomeOf(call) {
  const { status, level, reason, decisions, awaited, started_at } = call;
  if (call.unread) return call.unread;
  if (status === "denied") return gettext("Denied by %(user)s.", { user: decisions.at(-1)?.user ?? "" });
  if (status === "pending" || status === "previewing") return gettext("It has gone back to its user.");
  const signers = signersOf(call);
  const signed = signers.size ? gettext("Countersigned by %(users)s.", { users: listOf(signers) }) : "";
  if (status === "awaiting_countersign") {
    if (level === "deny") return inOrder(reason ?? "");
    return `${signed} ${gettext("It now waits for %(groups)s.", { groups: listOf(awaited) })}`.trim();
  }
  if (isOpen(call)) return `${signed} ${gettext("It is running.")}`.trim();
  if (!started_at) return noticeOf(call);
  if (status !== "succeeded") return `${signed} ${gettext("It did not succeed.")} ${noticeOf(call)}`.trim();
  return `${signed} ${call.undone ? gettext("It has been undone.") : gettext("It is done.")}`.trim();
}
