// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

/// @dev Scores and the share are in millionths.
uint256 constant MILLION = 1_000_000;

/// @notice Where the score's tallies lie in a proof's outputs.
/// @param shares The outputs start with this many misses, and then as many totals.
/// @param width The bytes of each of them, big-endian.
/// @param length The bytes of all metrics' tallies. The activation signature follows them.
struct TallyLayout {
    uint16 shares;
    uint8 width;
    uint32 length;
}

/// @notice How a batch is cut, if it takes several proofs. All is zero if it takes one.
/// @param count The slices, which come before the last proof.
/// @param shardBytes The length of the commitment to one slice's inputs.
/// @param carryBytes The length of the commitment to one slice's results.
/// @param circuitHash That of the circuit which all slices share.
struct SliceLayout {
    uint32 count;
    uint32 shardBytes;
    uint32 carryBytes;
    bytes32 circuitHash;
}

/// @notice How many seconds each phase with a deadline may last.
struct Durations {
    uint32 open;
    uint32 commit;
    uint32 challenge;
    uint32 prove;
    uint32 exchange;
}

/// @notice The terms of an exchange federation, fixed at deployment.
/// @param rounds How many rounds must complete before the closing one.
/// @param minimumScore Members serve no neurons to a party that scores less.
/// @param share The part of a model's neurons that one peer may take in one round.
/// @param probes The bits of one neuron's activation signature.
/// @param mismatchBits In how many of them two neurons must differ to be mismatched.
struct Settings {
    uint32 rounds;
    TallyLayout tallies;
    uint32 minimumScore;
    uint32 share;
    uint16 probes;
    uint16 mismatchBits;
    Durations durations;
    bytes32 initialModelHash;
    SliceLayout slices;
    bytes32 circuitHash;
}

library SettingsCheck {
    /// @dev A million times such a number fits a word.
    uint256 private constant MAX_WIDTH = 29;

    error InvalidSetting(string name);

    function check(Settings memory settings) internal pure {
        TallyLayout memory tallies = settings.tallies;
        uint256 shares = tallies.shares;
        _require(shares != 0, "shares");
        _require(tallies.width != 0 && tallies.width <= MAX_WIDTH, "width");
        _require(tallies.length >= 2 * shares * tallies.width, "length");
        _require(settings.minimumScore <= MILLION, "minimumScore");
        _require(settings.share <= MILLION, "share");
        uint256 bits = settings.mismatchBits;
        _require(bits != 0 && (bits <= settings.probes || settings.probes == 0), "mismatchBits");
        _require(settings.slices.count == 0 || settings.slices.carryBytes != 0, "slices");
        Durations memory d = settings.durations;
        _require(d.open != 0 && d.commit != 0 && d.challenge != 0, "durations");
        _require(d.prove != 0 && d.exchange != 0, "durations");
    }

    function _require(bool valid, string memory name) private pure {
        require(valid, InvalidSetting(name));
    }
}
