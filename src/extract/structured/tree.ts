import type { AnyNode, Element } from 'domhandler';
import { isElement } from '../dom.js';

/** The words of an attribute, each once. */
export const wordsOf = (value = ''): string[] => [...new Set(value.match(/\S+/g))];

/**
 * Visits the elements below `root` in document order, without recursion, leaving out the contents of templates.
 * `visit` returns the state for the element's children, or `undefined` to skip them.
 */
export function descend<State>(
  root: AnyNode,
  state: State,
  visit: (element: Element, state: State) => State | undefined,
): void {
  const stack = 'children' in root ? [{ rest: root.children.values(), state }] : [];
  for (let level = stack.at(-1); level; level = stack.at(-1)) {
    const node = level.rest.next().value;
    if (!node) stack.pop();
    else if (isElement(node)) {
      const inner = visit(node, level.state);
      if (inner !== undefined && node.name !== 'template') stack.push({ rest: node.children.values(), state: inner });
    }
  }
}

export function rootOf(node: AnyNode): AnyNode {
  let root = node;
  while (root.parent) root = root.parent;
  return root;
}

/** The text directly inside a script, a textarea or the like, untouched. */
export function ownText(element: Element): string {
  return element.children.map((child) => (child.nodeType === 3 ? child.data : '')).join('');
}

const UNSEEN = /^(?:script|style|template)$/;
const BREAKS_WORDS = /^(?:br|p|div|li|dd|dt|td|th|h[1-6])$/;

/** An element's text as it reads, with whitespace collapsed. `spend` hears how much work that is. */
export function readText(element: Element, spend?: (work: number) => void): string {
  let text = '';
  const stack: (AnyNode | ' ')[] = element.children.toReversed();
  for (let node = stack.pop(); node; node = stack.pop()) {
    spend?.(1);
    if (node === ' ') text += node;
    else if (node.nodeType === 3) text += node.data;
    else if (isElement(node) && !UNSEEN.test(node.name)) {
      if (BREAKS_WORDS.test(node.name)) {
        text += ' ';
        stack.push(' ');
      }
      for (const child of node.children.toReversed()) stack.push(child);
    }
  }
  spend?.(text.length / 16);
  return text.replace(/\s+/g, ' ').trim();
}
