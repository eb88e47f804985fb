# A user's workflow with every input and output, so that actionlint checks them against action.yml.
name: Agent
on:
  pull_request:
  push:
    branches: [main]
jobs:
  stress:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - id: seatrial
        uses: ./
        with:
          suite: examples/shop/suite.yaml
          base: ${{ github.event.pull_request.base.sha }}
          preset: reversible
          rules: ""
          until-decided: false
          args: --agent careful
          allow-inconclusive: false
          name: shop
      - run: echo "$VERDICT $RUN"
        env:
          VERDICT: ${{ steps.seatrial.outputs.verdict }}
          RUN: ${{ steps.seatrial.outputs.run }}
