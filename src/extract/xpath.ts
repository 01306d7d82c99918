import type { AnyNode } from 'domhandler';
import type { IDomFacade } from 'fontoxpath';
import { messageOf, UsageError } from '../core/errors.js';
import { childrenOf, isElement, parentOf } from './dom.js';
import { fontoxpath } from './libraries.js';
import { detached, memoised } from './strings.js';
import type { Item, Tree } from './tree.js';
import { upgrade } from './xpath-upgrade.js';

const NODE_TYPES: Record<string, number> = { text: 3, comment: 8, root: 9 };
const ELEMENT = 1;
const ATTRIBUTE = 2;

/** A node or an attribute as fontoxpath reads it. A prefix stands for its own namespace, and a default one is ignored. */
class View {
  readonly localName: string;
  readonly prefix: string | null;
  readonly namespaceURI: string | null;
  readonly name: string;
  children: View[] | undefined;
  attributes: View[] | undefined;

  constructor(
    /** The node, or an attribute's element. */
    readonly node: AnyNode,
    readonly nodeType: number,
    readonly nodeName: string,
    readonly value = '',
  ) {
    const colon = nodeName.indexOf(':');
    this.name = nodeName;
    this.localName = nodeName.slice(colon + 1);
    this.prefix = colon < 0 ? null : nodeName.slice(0, colon);
    this.namespaceURI = this.prefix === 'xml' ? 'http://www.w3.org/XML/1998/namespace' : this.prefix;
  }
}

/** Lets fontoxpath walk the tree, for one query. */
class Facade {
  private readonly views = new Map<AnyNode, View>();

  constructor(private readonly isXml: boolean) {}

  view(node: AnyNode): View {
    let view = this.views.get(node);
    if (!view) {
      view = isElement(node)
        ? new View(node, ELEMENT, this.cased(node.name))
        : new View(node, NODE_TYPES[node.type] ?? 10, '');
      this.views.set(node, view);
    }
    return view;
  }

  getAllAttributes(view: View): View[] {
    const { node } = view;
    if (view.nodeType !== ELEMENT || !isElement(node)) return [];
    view.attributes ??= Object.entries(node.attribs).map(
      ([name, value]) => new View(node, ATTRIBUTE, this.cased(name), value),
    );
    return view.attributes;
  }

  getAttribute(view: View, name: string): string | null {
    return this.getAllAttributes(view).find((attribute) => attribute.name === name)?.value ?? null;
  }

  getChildNodes(view: View): View[] {
    view.children ??= this.inside(view).map((child) => this.view(child));
    return view.children;
  }

  getData({ node, nodeType, value }: View): string {
    return nodeType !== ATTRIBUTE && 'data' in node ? node.data : value;
  }

  getFirstChild(view: View): View | null {
    return this.optional(this.inside(view)[0]);
  }

  getLastChild(view: View): View | null {
    return this.optional(this.inside(view).at(-1));
  }

  getNextSibling({ node, nodeType }: View): View | null {
    return nodeType === ATTRIBUTE ? null : this.optional(node.next);
  }

  getPreviousSibling({ node, nodeType }: View): View | null {
    return nodeType === ATTRIBUTE ? null : this.optional(node.prev);
  }

  getParentNode({ node, nodeType }: View): View | null {
    return this.optional(nodeType === ATTRIBUTE ? node : parentOf(node));
  }

  private inside({ node, nodeType }: View): AnyNode[] {
    return nodeType === ATTRIBUTE ? [] : childrenOf(node);
  }

  private optional(node: AnyNode | null | undefined): View | null {
    return node ? this.view(node) : null;
  }

  private cased(name: string): string {
    return this.isXml ? name : name.toLowerCase();
  }
}

const REGEXP = 'urn:spinneret:regexp';

/** Scrapy's `re:test(text, pattern, flags)`, with JavaScript's regular expressions. */
const defineRegExpTest = memoised((namespaceURI: string): true => {
  const test = (_: unknown, text: string, pattern: string, flags = '') => new RegExp(pattern, flags).test(text);
  for (const arity of [2, 3]) {
    const signature = Array<string>(arity).fill('xs:string');
    fontoxpath().registerCustomXPathFunction({ namespaceURI, localName: 'test' }, signature, 'xs:boolean', test);
  }
  return true;
});

const upgradeForHtml = memoised((expression) => upgrade(expression, (name) => name.toLowerCase()));

function evaluate(tree: Tree, expression: string, scopes: readonly Item[]): unknown[] {
  const { evaluateXPath } = fontoxpath();
  const upgraded = tree.isXml
    ? upgrade(expression, (name, isAttribute) => (isAttribute ? name : tree.writtenName(name)))
    : upgradeForHtml(expression);
  if (!upgraded) throw new Error('it is empty');
  defineRegExpTest(REGEXP);
  const facade = new Facade(tree.isXml);
  const query = upgraded.replaceAll('re:test(', `Q{${REGEXP}}test(`);
  const options = { namespaceResolver: (prefix: string) => prefix || null };
  return scopes.flatMap((scope) => {
    if (typeof scope === 'string') return [];
    const context = facade.view(tree.node(scope));
    return evaluateXPath(query, context, facade as IDomFacade, null, evaluateXPath.ALL_RESULTS_TYPE, options);
  });
}

/** What an XPath expression gives from each of the scopes. Attributes, numbers and booleans come as strings. */
export function selectXPath(tree: Tree, expression: string, scopes: readonly Item[]): Item[] {
  let results: unknown[];
  try {
    results = evaluate(tree, expression, scopes);
  } catch (error) {
    // fontoxpath's message quotes the rewritten expression, and lists every token that could have come next.
    const message = messageOf(error);
    const reason = message.includes('XPST0003')
      ? 'its syntax is wrong'
      : (/[A-Z]{4}\d{4}.*/.exec(message)?.[0] ?? message);
    const hint = /^[\w-]*[.#][a-z]|::attr/i.test(expression) ? ' It looks like CSS: use css().' : '';
    throw new UsageError(
      `The XPath ${JSON.stringify(expression)} cannot be evaluated: ${reason.replace(/\.$/, '')}.${hint}`,
    );
  }
  const seen = new Set<View>();
  return results.flatMap<Item>((result) => {
    if (!(result instanceof View)) return detached(String(result));
    if (seen.has(result)) return [];
    seen.add(result);
    return result.nodeType === ATTRIBUTE ? detached(result.value) : result.node;
  });
}
