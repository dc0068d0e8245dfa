/** The page's names for what it is sent. scripts/lint makes types/api.d.ts from the server's own types. */

/** @import * as Api from "../../../types/api.js" */

/**
 * @typedef {Api.AssistantChoice} Assistant
 * @typedef {Api.File} Attached
 * @typedef {Api.Balance} Budget
 * @typedef {Api.ToolCall & InInbox} Call
 * @typedef {Api.CheckedEdit} CheckedEdit
 * @typedef {Pick<Api.Heading, "assistant" | "model" | "effort" | "tools">} Chosen
 * @typedef {Api.Context} Context
 * @typedef {Api.FormField} Field
 * @typedef {Api.FileContent} FileContent
 * @typedef {Api.Heading} Heading
 * @typedef {Api.Inbox} Inbox
 * @typedef {Api.Item} Item
 * @typedef {Api.KeptFile} KeptFile
 * @typedef {Api.Summary & Partial<Api.Found> & {deleted?: boolean}} Listed
 * @typedef {Api.ListedCall} ListedCall
 * @typedef {Api.Message} Message
 * @typedef {Api.ModelChoice} Model
 * @typedef {Api.Progress} Progress
 * @typedef {Api.Recipient} Recipient
 * @typedef {Api.Share} Share
 * @typedef {Api.SharedFile} SharedFile
 * @typedef {Api.ShownArgument} ShownArgument
 * @typedef {Api.Snapshot} Snapshot
 * @typedef {Api.Summary["state"]} State
 * @typedef {Api.Summary} Summary
 * @typedef {Api.Table} Table
 * @typedef {Api.ToolChoice} Tool
 * @typedef {Pick<Api.Heading, "usage" | "cost" | "known_cost">} Totals
 * @typedef {Api.Trim} Trim
 * @typedef {Pick<Api.Update, "heading" | "messages" | "tool_calls">} Update
 * @typedef {Api.Writing} Writing
 * @typedef {{text: string, files: string[], client_id: string}} Outgoing
 */

/**
 * What the Approvals page adds to a call.
 * @typedef {object} InInbox
 * @property {boolean} [signable] it waits for this user's signature
 * @property {string} [unread] why its present state could not be read, so that the rest may be out of date
 */

/** @typedef {{count: number, own: number, failed: number}} Counts the frame `approvals` */

/**
 * The server builds a frame key by key, so it has no type of its own there.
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
