import { api } from "../api.js";

/** Sends a conversation's requests in an order that makes sense. Each opening of a conversation has its own. */
export class Conversation {
  /** @type {Promise<unknown>} */
  #changes = Promise.resolve();
  /** @type {Set<Promise<unknown>>} */
  #underWay = new Set();

  /** @param {string | null} id null for a new one, which exists only once its first message is sent */
  constructor(id) {
    this.id = id;
  }

  /** @param {object} chosen */
  create(chosen) {
    return this.#inTurn(async () => {
      this.id = (await api("POST", "/conversations", chosen)).id;
    });
  }

  /**
   * A choice that is made while the conversation is being created waits for its id.
   * @param {object} fields
   */
  choose(fields) {
    return this.#inTurn(async () => this.id && api("PATCH", `/conversations/${this.id}`, fields));
  }

  /**
   * A command waits for the choices that were made before it. If one is refused, only Stop goes ahead.
   * @param {string} name
   * @param {object} body
   */
  async command(name, body) {
    await (name === "stop" ? this.#changes : Promise.all(this.#underWay));
    const query = name === "stop" ? "?only_this_turn=true" : ""; // earlier turns' calls go on waiting for their signers
    await api("POST", `/conversations/${this.id}/${name}${query}`, body);
  }

  /** @param {() => Promise<unknown>} change */
  #inTurn(change) {
    const done = this.#changes.then(change);
    this.#underWay.add(done);
    this.#changes = done.catch(() => {}).then(() => this.#underWay.delete(done)); // its caller hears of the failure
    return done;
  }
}
