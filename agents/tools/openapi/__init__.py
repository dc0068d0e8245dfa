"""Tools from the operations of an OpenAPI 3.0, 3.1 or 3.2 document, or of a Swagger 2.0 one."""

from agents.tools.openapi.document import Document, Operation, read_document
from agents.tools.openapi.source import MAX_DOCUMENT_BYTES, InvalidDocument, fetch
from agents.tools.openapi.tool import OperationTool

__all__ = ["MAX_DOCUMENT_BYTES", "Document", "InvalidDocument", "Operation", "OperationTool", "fetch", "read_document"]
