import { commands } from "../api.js";

/** @import { Message } from "./shapes.js" */

const SILENCE_MS = 25_000; // two and a half of the server's heartbeats
const PAGE = 20; // a few screens; the rest is loaded on the way up
const ANSWER_MS = 5000;
const SIGNED_OUT = 4401;
const RETRY_MS = [250, 1000, 2000, 5000];

let clockOffset = 0;

/** The server's time, for durations that must not depend on this computer's clock. */
export function serverNow() {
  return Date.now() + clockOffset;
}

/** The socket. It watches one conversation, reconnects by itself, and takes a new snapshot after any gap. */
export class Feed {
  /** @type {WebSocket | undefined} */
  #socket;
  /** @type {string | null} */
  #conversation = null;
  /** @type {number | null} null until the snapshot has come */
  #seq = null;
  /** @type {Map<string, number>} */
  #frames = new Map();
  #failures = 0;
  #greeted = false;
  #arrivals = new EventTarget();
  #timer = 0;

  /**
   * @param {(event: any) => void} onEvent gets each event once, in order, from a snapshot on
   * @param {(online: boolean) => void} onConnection
   */
  constructor(onEvent, onConnection) {
    this.onEvent = onEvent;
    this.onConnection = onConnection;
    commands.addEventListener("command", () => this.#expectAnswer());
    addEventListener("online", () => this.#connect());
    this.#connect();
  }

  /** @param {string | null} conversation */
  watch(conversation) {
    if (this.#conversation && this.#conversation !== conversation) this.#send("unwatch");
    this.#conversation = conversation;
    this.#seq = null;
    if (conversation) this.#send("watch");
  }

  /** @param {number} seq */
  async reached(seq) {
    const conversation = this.#conversation;
    while (conversation === this.#conversation && (this.#seq ?? -1) < seq) {
      await new Promise((resolve) => this.#arrivals.addEventListener("frame", resolve, { once: true }));
    }
  }

  /** @param {string} type */
  #send(type) {
    if (this.#socket?.readyState !== WebSocket.OPEN) return;
    this.#socket.send(JSON.stringify({ type, conversation: this.#conversation, html: true, limit: PAGE }));
  }

  #connect() {
    this.#abandon();
    const socket = new WebSocket(`${location.origin.replace("http", "ws")}/ws`);
    socket.onopen = () => {
      this.#failures = 0;
      this.#greeted = false;
      this.watch(this.#conversation);
      socket.send(JSON.stringify({ type: "watch_user" }));
    };
    socket.onmessage = ({ data }) => {
      this.#allow(SILENCE_MS);
      this.#receive(JSON.parse(data));
      this.#arrivals.dispatchEvent(new Event("frame"));
    };
    socket.onclose = ({ code }) => {
      if (code === SIGNED_OUT) this.onEvent({ type: "signed_out" });
      this.#reconnect();
    };
    this.#socket = socket;
    this.#allow(SILENCE_MS);
  }

  /** A dead connection can look open for minutes, and so can one that is closing. Neither is waited for. */
  #abandon() {
    clearTimeout(this.#timer);
    if (!this.#socket) return;
    this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
    this.#socket = undefined;
  }

  #reconnect() {
    this.#abandon();
    if (this.#failures > 0) this.onConnection(false);
    const wait = RETRY_MS[Math.min(this.#failures++, RETRY_MS.length - 1)] * (0.5 + Math.random() / 2);
    this.#timer = setTimeout(() => this.#connect(), wait);
  }

  /** @param {number} silence the milliseconds without a frame after which it reconnects */
  #allow(silence) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#reconnect(), silence);
  }

  /** The user has just done something, and should not wait long to learn that the socket is dead. */
  #expectAnswer() {
    if (this.#socket?.readyState !== WebSocket.OPEN) return;
    this.#socket.send(JSON.stringify({ type: "ping" }));
    this.#allow(ANSWER_MS);
  }

  /** @param {any} event */
  #receive(event) {
    if (event.type === "heartbeat") {
      if (this.#seq !== null && event.seqs[this.#conversation ?? ""] !== this.#seq) this.watch(this.#conversation);
    } else if (["approvals", "listed", "shared", "call", "calls"].includes(event.type)) {
      if (!this.#greeted) this.onConnection(true); // only now can no change to the list be missed
      this.#greeted = true;
      this.onEvent(event);
    } else if ((event.conversation?.id ?? event.conversation) !== this.#conversation) {
      // It is about the conversation that was open before.
    } else if (event.type === "snapshot") {
      clockOffset = Date.parse(event.time) - Date.now();
      this.#advance(event.conversation.seq, event.conversation.messages);
      this.onEvent(event);
    } else if (event.type === "error") {
      this.#seq = null;
      this.onEvent(event);
    } else if (this.#seq !== null) {
      if (this.#follows(event, this.#seq)) this.onEvent(event);
      else this.watch(this.#conversation);
    }
  }

  /**
   * @param {any} event
   * @param {number} seq
   */
  #follows(event, seq) {
    if (event.type === "update") {
      if (event.heading.seq !== seq + 1) return false;
      this.#advance(seq + 1, event.messages);
    } else if (event.type === "delta") {
      if (this.#frames.get(event.message) !== event.frame - 1) return false;
      this.#frames.set(event.message, event.frame);
    }
    return true;
  }

  /**
   * @param {number} seq
   * @param {Message[]} messages
   */
  #advance(seq, messages) {
    this.#seq = seq;
    for (const message of messages) {
      if (message.status === "streaming") this.#frames.set(message.id, message.frame);
      else this.#frames.delete(message.id);
    }
  }
}
