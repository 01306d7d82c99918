import type { AttributeSelector, PseudoSelector, Selector } from 'css-what';
import type { Outline } from './outline.js';

type Test = (outline: Outline, element: number) => boolean;

/** One element of a selector, such as `a.next`, and the one to its left. */
export interface Compound {
  name: string | undefined;
  /** One that the element must have, to skip ahead by when there is no name. */
  attribute: string | undefined;
  tests: Test[];
  left: Compound | undefined;
  /** Whether `left` must be the parent, and not just any ancestor. */
  isChild: boolean;
}

const COMPARISONS: Partial<Record<string, (value: string, wanted: string) => boolean>> = {
  equals: (value, wanted) => value === wanted,
  start: (value, wanted) => value.startsWith(wanted),
  end: (value, wanted) => value.endsWith(wanted),
  any: (value, wanted) => value.includes(wanted),
};

// HTML compares the values of some old attributes in either case. These are known not to be among them.
const CASE_SENSITIVE =
  /^(?:id|class|href|src|name|title|alt|value|for|role|content|property|item\w+|(?:data|aria)-.*)$/;
const CASE_INSENSITIVE = /^(?:rel|type|http-equiv|lang|method|target)$/;

function attributeTest({ name: written, action, value, ignoreCase, namespace }: AttributeSelector): Test | undefined {
  const name = written.toLowerCase();
  if (namespace !== null || !/^[!-~]+$/.test(name)) return undefined;
  if (action === 'exists') return (outline, element) => outline.findAttribute(element, name) >= 0;
  const folds = ignoreCase === true || (ignoreCase === null && CASE_INSENSITIVE.test(name));
  if (value === '' || (!folds && !CASE_SENSITIVE.test(name))) return undefined;
  if (action === 'element' && !folds && !/\s/.test(value)) {
    return (outline, element) => {
      const attribute = outline.findAttribute(element, name);
      return attribute >= 0 && outline.hasWord(attribute, value);
    };
  }
  const compare = COMPARISONS[action];
  if (!compare) return undefined;
  const wanted = folds ? value.toLowerCase() : value;
  return (outline, element) => {
    const attribute = outline.findAttribute(element, name);
    if (attribute < 0) return false;
    const found = outline.attributeValue(attribute);
    return compare(folds ? found.toLowerCase() : found, wanted);
  };
}

/** Whether an element is the `place`th among its parent's elements, or among those with its name. */
function isAt(outline: Outline, element: number, place: number, ofType: boolean): boolean {
  let before = 0;
  for (let node = outline.parent(element) + 1; node < element && before < place; node = outline.end(node)) {
    if (outline.tag(node) >= 0 && (!ofType || outline.name(node) === outline.name(element))) before++;
  }
  return before === place - 1;
}

function pseudoTest({ name, data }: PseudoSelector): Test | undefined {
  if (name === 'not' && Array.isArray(data)) {
    const excluded = data.map(compileSimple);
    if (!excluded.every((compound): compound is Compound => compound !== undefined && !compound.left)) return undefined;
    return (outline, element) => !excluded.some((compound) => fits(outline, element, compound));
  }
  const isFirst = /^first-(?:child|of-type)$/.test(name) && data === null;
  if (!isFirst && !(/^nth-(?:child|of-type)$/.test(name) && /^\d+$/.test(String(data)))) return undefined;
  const place = isFirst ? 1 : Number(data);
  const ofType = name.endsWith('type');
  return (outline, element) => isAt(outline, element, place, ofType);
}

/** Compiles a selector of tags, attributes, fixed positions, descendants and children. Any other is for css-select. */
export function compileSimple(tokens: Selector[]): Compound | undefined {
  let compound: Compound = { name: undefined, attribute: undefined, tests: [], left: undefined, isChild: false };
  for (const token of tokens) {
    if ((token.type === 'descendant' || token.type === 'child') && token !== tokens[0]) {
      compound = { name: undefined, attribute: undefined, tests: [], left: compound, isChild: token.type === 'child' };
    } else if (token.type === 'tag' && token.namespace === null && compound.name === undefined) {
      compound.name = token.name.toLowerCase();
    } else if (token.type === 'attribute') {
      const test = attributeTest(token);
      if (!test) return undefined;
      compound.tests.push(test);
      compound.attribute ??= token.name.toLowerCase();
    } else if (token.type === 'pseudo') {
      const test = pseudoTest(token);
      if (!test) return undefined;
      compound.tests.push(test);
    } else if (token.type !== 'universal' || token.namespace !== null) return undefined;
  }
  return compound;
}

function passes(outline: Outline, element: number, { tests }: Compound): boolean {
  for (const test of tests) if (!test(outline, element)) return false;
  return true;
}

function fits(outline: Outline, element: number, compound: Compound): boolean {
  return (compound.name === undefined || outline.name(element) === compound.name) && passes(outline, element, compound);
}

const MATCH = 0;
const MISS = 1;
/** No ancestor can match either. Stopping then keeps `div div div p` from trying every combination. */
const HOPELESS = 2;

/** Matches what is left of `compound` against the ancestors of `element`, up to `scope` itself. */
function matchLeft(outline: Outline, element: number, compound: Compound, scope: number): number {
  const left = compound.left;
  if (!left) return MATCH;
  for (let outer = outline.parent(element); outer >= scope && outer > 0; outer = outline.parent(outer)) {
    const result = fits(outline, outer, left) ? matchLeft(outline, outer, left, scope) : MISS;
    if (result !== MISS || compound.isChild) return result;
  }
  return HOPELESS;
}

/** The elements below `scope` that match any of the selectors, in document order. */
export function selectSimple(outline: Outline, selectors: Compound[], scope: number, withScope: boolean): number[] {
  const found: number[] = [];
  const end = outline.end(scope);
  for (const compound of selectors) {
    const { name, attribute } = compound;
    const tag = name === undefined ? 0 : outline.tagNamed(name);
    if (tag < 0) continue;
    for (let node = withScope ? scope : scope + 1; node < end; node++) {
      if (name !== undefined) node = outline.next(tag, node, end);
      else if (attribute !== undefined) node = outline.nextWith(attribute, node, end);
      if (node === end || outline.tag(node) < 0) continue;
      if (passes(outline, node, compound) && matchLeft(outline, node, compound, scope) === MATCH) found.push(node);
    }
  }
  if (selectors.length === 1) return found;
  return found.sort((a, b) => a - b).filter((node, index) => index === 0 || node !== found[index - 1]);
}
