
# Added by `make setup`: lets `brownie compile` and `brownie run` find solc and the chains.
export SOLCX_BINARY_PATH="$VIRTUAL_ENV/../scripts/toolchain"
export PATH="$VIRTUAL_ENV/../node_modules/.bin:$PATH"
