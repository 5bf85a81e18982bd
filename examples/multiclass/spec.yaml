title: Digits from the top half of the image
task: multiclass
data: predictions.csv
truth: digit
models:
  logistic:
    score_type: logit
    scores: {0: logit_0, 1: logit_1, 2: logit_2, 3: logit_3, 4: logit_4,
             5: logit_5, 6: logit_6, 7: logit_7, 8: logit_8, 9: logit_9}
about:
  dataset: Optical Recognition of Handwritten Digits (Alpaydin, UCI), as shipped with scikit-learn.
  limitations: The predictions are out of fold, and one writer's digits can fall in several folds.
