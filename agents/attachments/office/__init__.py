"""Word, PowerPoint, OpenDocument and RTF. anydoc parses them, once each reader has written into the text what
anydoc would lose: marks, clause numbers, headers and comments."""
