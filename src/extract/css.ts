import type { Selector } from 'css-what';
import type { AnyNode, Element } from 'domhandler';
import { copyOf, parseCss, type Query } from './css-parse.js';
import { attributeOf, childrenOf, isCode, isElement, parentOf } from './dom.js';
import { selectSimple } from './html/match.js';
import { cssSelect, cssWhat, domutils } from './libraries.js';
import type { Item, Tree, TreeNode } from './tree.js';

function isRelative(tokens: Selector[]): boolean {
  return tokens.some((token, index) =>
    index === 0 && cssWhat().isTraversal(token) ? true : token.type === 'pseudo' && token.name === 'scope',
  );
}

/** Whether a relative selector starts at the scope's siblings, as `+ dd` and `:scope ~ p` do. */
function looksSideways(tokens: Selector[]): boolean {
  const type = tokens.find(cssWhat().isTraversal)?.type;
  return type === 'adjacent' || type === 'sibling';
}

function selectNodes(tree: Tree, { selectors }: Query, scope: AnyNode, withScope: boolean): AnyNode[] {
  const { isXml } = tree;
  const { getChildren, getSiblings, getText, existsOne, findAll, findOne, removeSubsets, prevElementSibling } =
    domutils();
  const relative = isElement(scope) && selectors.some(isRelative);
  const adapter = {
    getChildren,
    getSiblings,
    getText,
    existsOne,
    findAll,
    findOne,
    removeSubsets,
    prevElementSibling,
    isTag: isElement,
    getName: ({ name }: Element) => (isXml ? name : name.toLowerCase()),
    getParent: (node: Element) => (node === scope && !relative ? null : parentOf(node)),
    getAttributeValue: (element: Element, name: string) => attributeOf(element, name, isXml),
    hasAttrib: (element: Element, name: string) => attributeOf(element, name, isXml) !== undefined,
  };
  // Compiled anew for each search, because a query remembers nodes, and those may have changed.
  const tokens = copyOf(selectors, isXml ? (name) => tree.writtenName(name) : undefined);
  const matches = cssSelect().compile<AnyNode, Element>(
    tokens,
    { adapter, xmlMode: isXml },
    relative ? scope : undefined,
  );

  const found: AnyNode[] = [];
  const visit = (node: AnyNode): void => {
    if (!isElement(node)) return;
    if (matches(node)) found.push(node);
    for (const child of childrenOf(node)) visit(child);
  };
  if (isElement(scope) && (withScope || relative)) visit(scope);
  else for (const child of childrenOf(scope)) visit(child);
  if (relative && selectors.some(looksSideways)) for (let next = scope.next; next; next = next.next) visit(next);
  return found;
}

function selectElements(tree: Tree, query: Query, scopes: readonly Item[]): TreeNode[] {
  // Scrapy's `link.css('a::text')` counts the link itself.
  const withScope = query.pick !== 'element';
  const outline = tree.outline;
  const within = (scope: Item): TreeNode[] => {
    if (typeof scope === 'string') return [];
    if (typeof scope === 'number' && outline && query.simple)
      return selectSimple(outline, query.simple, scope, withScope);
    return selectNodes(tree, query, tree.node(scope), withScope);
  };
  return scopes.length === 1 ? within(scopes[0] as Item) : [...new Set(scopes.flatMap(within))];
}

/** The text nodes of some elements, each once and in document order. Those that are only whitespace are left out. */
function textNodes(tree: Tree, elements: TreeNode[], deep: boolean): string[] {
  const waiting = new Set(elements);
  const texts: string[] = [];
  const visit = (node: TreeNode): void => {
    const picked = waiting.delete(node) || (deep && (tree.isXml || !isCode(tree.name(node))));
    for (const child of tree.children(node)) {
      if (typeof child !== 'string') visit(child);
      else if (picked && child.trim()) texts.push(child);
    }
  };
  for (const element of waiting) visit(element);
  return texts;
}

function run(tree: Tree, query: Query, scopes: readonly Item[]): Item[] {
  const { pick } = query;
  const elements = selectElements(tree, query, scopes);
  if (pick === 'element') return elements;
  if (pick === 'text' || pick === 'all-text') return textNodes(tree, elements, pick === 'all-text');
  const name = pick.slice(1);
  return elements.map((element) => tree.attribute(element, name)).filter((value) => value !== undefined);
}

/** What a CSS selector picks below each of the scopes. */
export function selectCss(tree: Tree, selector: string, scopes: readonly Item[]): Item[] {
  const queries = parseCss(selector);
  return queries.length === 1
    ? run(tree, queries[0] as Query, scopes)
    : queries.flatMap((query) => run(tree, query, scopes));
}
