import type { AnyNode, Document } from 'domhandler';
import { MAX_DEPTH } from './html/open-elements.js';
import { domhandler, htmlparser2 } from './libraries.js';

/** Parses XML, well formed or not. XHTML keeps HTML's entities and empty elements. */
export function parseXml(text: string, isXhtml: boolean): Document {
  let depth = 0;
  let tooDeep = false;

  class Handler extends domhandler().DomHandler {
    override onopentag(name: string, attribs: Record<string, string>): void {
      super.onopentag(name, attribs);
      depth++;
    }
    override onclosetag(): void {
      super.onclosetag();
      depth--;
      tooDeep = false;
    }
    // A CDATA section is text like any other.
    override oncdatastart(): void {}
    override oncdataend(): void {}
  }

  // Past the limit, elements stay empty and their content follows them.
  class Parser extends htmlparser2().Parser {
    override onopentagname(start: number, end: number): void {
      tooDeep = depth >= MAX_DEPTH;
      super.onopentagname(start, end);
    }
    protected override isVoidElement(name: string): boolean {
      return tooDeep || super.isVoidElement(name);
    }
  }

  const options = { xmlMode: !isXhtml, recognizeSelfClosing: true, recognizeCDATA: true };
  const handler = new Handler(null, options);
  new Parser(handler, options).end(text.replace(/\r\n?/g, '\n'));
  return handler.root;
}

/** What each bare element name stands for: itself, or `dc:creator` where a document has no plain `creator`. */
export function prefixedNames(document: Document): Map<string, string> {
  const names = new Map<string, string>();
  const visit = (node: AnyNode): void => {
    if ('attribs' in node) {
      const local = node.name.slice(node.name.indexOf(':') + 1);
      if (local === node.name || !names.has(local)) names.set(local, node.name);
    }
    if ('children' in node) node.children.forEach(visit);
  };
  visit(document);
  return names;
}
