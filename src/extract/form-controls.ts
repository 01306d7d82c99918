import type { Element } from 'domhandler';
import type { FormValues } from '../core/request.js';
import { isElement } from './dom.js';
import { descend, ownText, rootOf } from './structured/tree.js';

export interface Control {
  element: Element;
  name: string;
  /** An input's or a button's type, or `select` or `textarea`. */
  type: string;
  disabled: boolean;
}

export interface Field {
  name: string;
  value: string;
  /** Set for a file input, which is sent with no file chosen. */
  isFile?: boolean;
}

const has = (element: Element, attribute: string): boolean => element.attribs[attribute] !== undefined;
const isCheckable = ({ type }: Control): boolean => type === 'checkbox' || type === 'radio';
export const isSubmitButton = ({ type }: Control): boolean => type === 'submit' || type === 'image';

function typeOf({ name, attribs }: Element): string {
  const type = attribs.type?.toLowerCase() ?? '';
  if (name === 'button') return type === 'reset' || type === 'button' ? type : 'submit';
  return name === 'input' ? type.replace(/^(?:select|textarea)$/, 'text') : name;
}

/** A form that opens between a table's rows is parsed as empty, yet owns the controls that follow it there. */
const isStranded = (form: Element): boolean =>
  !form.children.length &&
  !!form.parent &&
  isElement(form.parent) &&
  /^t(?:able|body|head|foot|r)$/.test(form.parent.name);

/** The controls that a form owns, in document order. */
export function controlsOf(form: Element): Control[] {
  interface Place {
    form?: Element;
    table?: { stranded?: Element };
    disabled: boolean;
    /** A disabled fieldset spares its first legend. */
    spared?: { legend: unknown; disabled: boolean };
  }
  const controls: Control[] = [];
  const byId = new Map<string, Element>();
  descend<Place>(rootOf(form), { disabled: false }, (element, place) => {
    const { name: tag, attribs } = element;
    if (attribs.id && !byId.has(attribs.id)) byId.set(attribs.id, element);
    if (tag === 'table') return { ...place, table: { stranded: place.table?.stranded } };
    if (tag === 'form') {
      if (place.table) place.table.stranded = isStranded(element) ? element : undefined;
      return { ...place, form: element };
    }
    if (tag === 'fieldset' && has(element, 'disabled')) {
      const legend = element.children.find((child) => isElement(child) && child.name === 'legend');
      return { ...place, disabled: true, spared: { legend, disabled: place.disabled } };
    }
    if (element === place.spared?.legend) return { ...place, disabled: place.spared.disabled };
    if (/^(?:input|button|select|textarea)$/.test(tag)) {
      if (has(element, 'form') || (place.form ?? place.table?.stranded) === form) {
        const disabled = place.disabled || has(element, 'disabled');
        controls.push({ element, name: attribs.name ?? '', type: typeOf(element), disabled });
      }
    }
    return place;
  });
  return controls.filter(({ element: { attribs } }) => attribs.form === undefined || byId.get(attribs.form) === form);
}

function optionValue(option: Element): string {
  const words = ownText(option).match(/[^\t\n\f\r ]+/g) ?? [];
  return option.attribs.value ?? words.join(' ');
}

function selectedValues(select: Element): string[] {
  const options: { option: Element; disabled: boolean }[] = [];
  descend(select, false, (option, inDisabled) => {
    const disabled = inDisabled || has(option, 'disabled');
    if (option.name === 'option') options.push({ option, disabled });
    return disabled;
  });
  let selected = options.filter(({ option }) => has(option, 'selected'));
  if (!has(select, 'multiple')) {
    const isDropDown = !(Number.parseInt(select.attribs.size ?? '', 10) > 1);
    selected = selected.length || !isDropDown ? selected.slice(-1) : options.filter((o) => !o.disabled).slice(0, 1);
  }
  return selected.filter(({ disabled }) => !disabled).map(({ option }) => optionValue(option));
}

const FLOAT = /^-?(?:\d+(?:\.\d+)?|\.\d+)(?:e[+-]?\d+)?$/i;
const DATE = String.raw`\d{4,6}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])`;
const TIME = String.raw`(?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d{1,3})?)?`;
const VALID_VALUES = new Map([
  ['number', FLOAT],
  ['date', new RegExp(`^${DATE}$`)],
  ['time', new RegExp(`^${TIME}$`)],
  ['datetime-local', new RegExp(`^${DATE}[T ]${TIME}$`)],
  ['month', /^\d{4,6}-(?:0[1-9]|1[0-2])$/],
  ['week', /^\d{4,6}-W[0-5]\d$/],
]);

const isPastMonthEnd = (date: string): boolean =>
  new Date(date.slice(0, 10)).getUTCDate() !== Number(date.slice(8, 10));

function rangeValue(attribs: Record<string, string>): string {
  const number = (name: string, fallback: number): number =>
    FLOAT.test(attribs[name] ?? '') ? Number(attribs[name]) : fallback;
  const min = number('min', 0);
  const max = Math.max(min, number('max', 100));
  const value = Math.min(max, Math.max(min, number('value', (min + max) / 2)));
  if (attribs.step === 'any') return String(value);
  const step = number('step', 1) > 0 ? number('step', 1) : 1;
  const base = number('min', number('value', 0));
  const snap = (steps: number): number => Number((base + steps * step).toPrecision(15));
  const steps = Math.round((value - base) / step);
  return String(snap(steps) > max ? snap(steps - 1) : snap(steps));
}

/** An input's value after the cleaning that its type calls for. */
function inputValue({ type, element: { attribs } }: Control): string {
  const value = attribs.value ?? '';
  if (type === 'hidden') return value;
  if (type === 'range') return rangeValue(attribs);
  if (type === 'color') return /^#[0-9a-f]{6}$/i.test(value) ? value.toLowerCase() : '#000000';
  if (VALID_VALUES.get(type)?.test(value) === false) return '';
  if ((type === 'date' || type === 'datetime-local') && /^\d{4}-/.test(value) && isPastMonthEnd(value)) return '';
  if (type === 'email' && attribs.multiple !== undefined)
    return value
      .split(',')
      .map((address) => address.trim())
      .join();
  if (type === 'datetime-local') return value.replace(' ', 'T');
  const line = value.replace(/[\r\n]/g, '');
  return type === 'url' || type === 'email' ? line.trim() : line;
}

function fieldsOfButton({ element, name, type }: Control): Field[] {
  if (type === 'image') return ['x', 'y'].map((axis) => ({ name: name ? `${name}.${axis}` : axis, value: '0' }));
  return name ? [{ name, value: element.attribs.value ?? (element.name === 'input' ? 'Submit' : '') }] : [];
}

function fieldsOfInput(control: Control, charset: string): Field[] {
  const { element, name, type } = control;
  if (!name || isSubmitButton(control) || type === 'reset' || type === 'button') return [];
  if (type === 'select') return selectedValues(element).map((value) => ({ name, value }));
  if (type === 'file') return [{ name, value: '', isFile: true }];
  if (isCheckable(control)) return [{ name, value: element.attribs.value ?? 'on' }];
  if (type === 'hidden' && name.toLowerCase() === '_charset_') return [{ name, value: charset }];
  const field = { name, value: type === 'textarea' ? ownText(element) : inputValue(control) };
  const { dirname, dir } = element.attribs;
  return dirname ? [field, { name: dirname, value: dir === 'rtl' ? dir : 'ltr' }] : [field];
}

/**
 * The fields that a browser would send. A `typed` value takes the place of all those of its name,
 * but `true` or `false` for a checkbox ticks or clears it.
 */
export function fieldsOf(
  controls: Control[],
  button: Control | undefined,
  typed: FormValues,
  charset: string,
): Field[] {
  const replacements = new Map(Object.entries(typed));
  const ticks = new Map<string, boolean>();
  const chosenRadios = new Map<string, Control>();
  for (const control of controls) {
    const { element, name, type } = control;
    const value = replacements.get(name);
    if (type === 'radio' && has(element, 'checked')) chosenRadios.set(name, control);
    if (type === 'checkbox' && typeof value === 'boolean') {
      ticks.set(name, value);
      replacements.delete(name);
    }
  }
  const isSent = (control: Control): boolean => {
    if (control.type === 'checkbox')
      return ticks.get(control.name) ?? (!control.disabled && has(control.element, 'checked'));
    return !control.disabled && (control.type !== 'radio' || chosenRadios.get(control.name) === control);
  };

  const placed = new Set<string>();
  const place = (name: string): Field[] => {
    if (placed.has(name) || !replacements.has(name)) return [];
    placed.add(name);
    return [replacements.get(name) ?? []].flat().map((value) => ({ name, value: String(value) }));
  };
  const fields = controls.flatMap((control) => {
    const own = !isSent(control) ? [] : control === button ? fieldsOfButton(control) : fieldsOfInput(control, charset);
    return [
      ...place(control.name),
      ...own.flatMap((field) => (replacements.has(field.name) ? place(field.name) : field)),
    ];
  });
  return [...fields, ...[...replacements.keys()].flatMap(place)];
}
