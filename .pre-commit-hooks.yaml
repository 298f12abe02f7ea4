- id: loopd-guard
  name: loopd guard
  description: Looks for weakened tests and checks in the commit.
  entry: loopd guard
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
