title: "Frequent doctor visits: boosted trees against the plan-only model"
task: binary
data: {path: predictions.csv, where: {split: test}}
tuning_data: {path: predictions.csv, where: {split: tuning}}
truth: frequent
id: row
cluster: profile
models:
  plan only: {score: plan_only, threshold: {maximize: mcc}}
  boosted: {score: boosted, threshold: {maximize: mcc}}
baseline: plan only
acceptable: {recall: 0.4}
costs: {fp: 1, fn: 8}
slices: [health, {column: chronic_index, bins: 3}]
gates:
  - {metric: mcc, min: 0.05}
  - {metric: average_precision, min_gain: 0}
about:
  intended_use: Choosing whom to invite to a care programme. An example, not for real use.
  dataset: RAND Health Insurance Experiment, as shipped with statsmodels. Frequent means eight visits a year or more.
  limitations: Rows with equal features stand in for families, which the data does not identify.
  reviewers: [Model risk, Clinical safety]
decision:
  model: boosted
  reason: It ranks frequent visitors better than the plan alone does, and fewer of its invitations are wasted.
