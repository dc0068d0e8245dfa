/** What the API and the socket send, as far as the page reads it. chatapp/conversations/shapes.py is the source. */

/**
 * @typedef {"idle" | "running" | "waiting"} State
 * @typedef {{text: string, fraction: number | null}} Progress
 * @typedef {{name: string, arguments: string}} Writing
 * @typedef {{name: string, label: string, value: string, is_text: boolean, was: string | null}} ShownArgument
 * @typedef {{id: string, seq: number, title: string, state: State, pinned: boolean, archived: boolean, updated_at: string}} Summary
 * @typedef {Summary & {deleted?: boolean, message?: string | null, extract?: {text: string, marked: boolean}[], matches?: number}} Listed
 * @typedef {{id: string, name: string, size: number, is_image: boolean}} Attached
 * @typedef {{text: string, files: string[], client_id: string}} Outgoing
 * @typedef {Omit<Chosen, "assistant"> & {name: string, description: string, starters: string[]}} Assistant
 * @typedef {{input: number, output: number, reasoning: number, cached: number}} Usage
 * @typedef {{assistant: string | null, model: string | null, effort: string | null, tools: string[] | null}} Chosen
 * @typedef {{usage: Usage, cost: number | null, known_cost: number}} Totals
 * @typedef {Summary & Chosen & Totals & {leaf: string | null}} Heading
 * @typedef {{name: string, provider: string, effort: string, efforts: Record<string, string>, max_tools: number, vision: boolean}} Model
 * @typedef {{name: string, title: string, toolset: string | null, description: string, tokens: number}} Tool
 * @typedef {{unit: string, period: string, limit: number, spent: number}} Budget
 * @typedef {Heading & {messages: Message[]}} Snapshot
 * @typedef {{heading: Heading, messages: Message[], tool_calls: Call[]}} Update
 */

/**
 * @typedef {object} Call
 * @property {string} id
 * @property {string} message
 * @property {string} title
 * @property {string} status
 * @property {ShownArgument[]} shown
 * @property {string} digest
 * @property {boolean} redefined
 * @property {boolean} read_only
 * @property {string | null} destination
 * @property {string | null} reason
 * @property {boolean} warning
 * @property {string} level
 * @property {boolean} edited
 * @property {boolean} may_stand
 * @property {string[]} awaited
 * @property {string | null} expires_at
 * @property {string | null} detail
 * @property {{user: string, stage: string, approved: boolean, reason: string}[]} decisions
 * @property {Progress | null} progress
 * @property {string | null} started_at
 * @property {string | null} finished_at
 * @property {string | null} notice
 * @property {boolean} partial
 * @property {string | null} finding
 * @property {string | null} result
 * @property {string[]} images
 * @property {string | null} connect
 * @property {{title: string, url: string}[]} sources
 */

/**
 * @typedef {object} Message
 * @property {string} id
 * @property {string | null} parent
 * @property {string[]} siblings
 * @property {Attached[]} files
 * @property {number} rating
 * @property {"user" | "assistant"} role
 * @property {"streaming" | "done" | "rejected" | "stopped" | "failed"} status
 * @property {string} text
 * @property {string} reasoning
 * @property {number | null} reasoning_ms
 * @property {string | null} notice
 * @property {string | null} error
 * @property {string | null} error_detail
 * @property {string} model
 * @property {string} effort
 * @property {number} depth
 * @property {number} context_start
 * @property {boolean} cut_off
 * @property {Usage | null} usage
 * @property {number | null} cost
 * @property {number | null} first_token_ms
 * @property {number | null} duration_ms
 * @property {Call[]} tool_calls
 * @property {number} frame
 * @property {Writing[]} writing
 * @property {string} [html]
 * @property {string} [open_html]
 */

/**
 * @typedef {object} Delta
 * @property {string} message
 * @property {number} frame
 * @property {string} [reasoning]
 * @property {number} [reasoning_ms]
 * @property {(Writing & {position: number})[]} [writing]
 * @property {string | null} [notice]
 * @property {string} [html]
 * @property {string} [open_html]
 * @property {string} [append]
 * @property {string} [unrendered]
 */

export {};
