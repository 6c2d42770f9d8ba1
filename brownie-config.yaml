# scripts/build_artifacts.py reads these settings too, so tests run the code that is shipped.
compiler:
  evm_version: shanghai # the newest fork that Ganache knows
  solc:
    version: 0.8.30
    viaIR: true
    optimizer:
      enabled: true
      runs: 1000 # with many more, the aggregators outgrow the limit on code

networks:
  development:
    gas_price: 2000000000 # at Brownie's default of zero, Ganache never mines
