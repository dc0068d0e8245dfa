/**
 * Makes a change that replaces nodes, and then selects the same characters as before.
 * @param {Element} root
 * @param {() => void} change
 */
export function keepingSelection(root, change) {
  const selection = getSelection();
  const { anchorNode, anchorOffset = 0, focusNode, focusOffset = 0 } = selection ?? {};
  if (!selection || selection.isCollapsed || !anchorNode || !focusNode) return change();
  if (!root.contains(anchorNode) && !root.contains(focusNode)) return change();
  const [anchor, focus] = [remember(root, anchorNode, anchorOffset), remember(root, focusNode, focusOffset)];
  change();
  selection.setBaseAndExtent(...anchor(), ...focus());
}

/**
 * @param {Element} root
 * @param {Node} node
 * @param {number} offset
 * @returns {() => [Node, number]}
 */
function remember(root, node, offset) {
  if (!root.contains(node)) return () => [node, offset];
  const before = new Range();
  before.setStart(root, 0);
  before.setEnd(node, offset);
  const count = before.toString().length;
  return () => {
    const texts = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
    for (let left = count, text = texts.nextNode(); text instanceof Text; text = texts.nextNode()) {
      if (left <= text.length) return [text, left];
      left -= text.length;
    }
    return [root, root.childNodes.length];
  };
}
