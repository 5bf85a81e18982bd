title: 유방 종양 분류 모델 평가
language: ko
task: binary
data: predictions.csv
truth: 진단
positive: 악성
models:
  로지스틱 회귀: {score: 악성 확률, threshold: 0.3}
acceptable: {precision: 0.5, recall: 0.8}
costs: {fp: 1, fn: 3}
slices: [세포핵 크기]
gates:
  - {metric: recall, min: 0.7}
about:
  intended_use: 보고서 형식을 보여 주는 예시이며 진단에 쓸 수 없습니다.
  dataset: scikit-learn에 포함된 Breast Cancer Wisconsin (Diagnostic) 데이터 (Wolberg, Street, Mangasarian).
  reviewers: [모델 검증 담당]
style: {classification: 사내 검토용}
