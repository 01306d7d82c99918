/** What a spider declares of a healthy run. */
export interface HealthRules {
  /** The least items that a finished run stores. */
  minItems?: number;
}
