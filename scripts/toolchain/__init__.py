"""Makes Brownie and py-solc-x use the compiler and the chains that `npm ci` installs."""
