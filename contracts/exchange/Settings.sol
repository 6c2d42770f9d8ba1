// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

/// @dev Scores and the share are in millionths.
uint256 constant MILLION = 1_000_000;

enum ScoreRule {
    Balanced,
    Count
}

/// @notice How many seconds each phase with a deadline may last.
struct Durations {
    uint32 open;
    uint32 commit;
    uint32 challenge;
    uint32 prove;
    uint32 reveal;
    uint32 exchange;
}

/// @notice The terms of an exchange federation, fixed at deployment.
/// @param rounds How many rounds must complete before the closing one.
/// @param inputSize The bytes of one test input.
/// @param minimumScore Members serve no neurons to a party that scores less.
/// @param share The part of a model's neurons that one peer may take in one round.
/// @param probes The bits of one neuron's activation signature.
/// @param mismatchBits In how many of them two neurons must differ to be mismatched.
struct Settings {
    uint32 rounds;
    uint32 batchSize;
    uint32 inputSize;
    uint16 classes;
    ScoreRule scoreRule;
    uint32 minimumScore;
    uint32 share;
    uint16 probes;
    uint16 mismatchBits;
    Durations durations;
    bytes32 initialModelHash;
    bytes32 circuitHash;
}

library SettingsCheck {
    uint256 private constant MIN_BATCH = 32;
    /// @dev Scoring one party then takes under a third of a transaction's gas.
    uint256 private constant MAX_BATCH = 16_384;

    error InvalidSetting(string name);

    function check(Settings memory settings) internal pure {
        uint256 batchSize = settings.batchSize;
        _require(batchSize >= MIN_BATCH && batchSize <= MAX_BATCH, "batchSize");
        uint256 batchBytes = batchSize * settings.inputSize;
        _require(batchBytes != 0 && batchBytes <= type(uint32).max, "inputSize");
        _require(settings.classes >= 2 && settings.classes <= 256, "classes");
        _require(settings.minimumScore <= MILLION, "minimumScore");
        _require(settings.share <= MILLION, "share");
        _require(settings.probes <= batchSize, "probes");
        uint256 bits = settings.mismatchBits;
        _require(bits != 0 && (bits <= settings.probes || settings.probes == 0), "mismatchBits");
        Durations memory d = settings.durations;
        _require(d.open != 0 && d.commit != 0 && d.challenge != 0, "durations");
        _require(d.prove != 0 && d.reveal != 0 && d.exchange != 0, "durations");
    }

    function _require(bool valid, string memory name) private pure {
        require(valid, InvalidSetting(name));
    }
}
