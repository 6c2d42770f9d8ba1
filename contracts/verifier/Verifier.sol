// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Challenges, Weighing} from "./Challenges.sol";
import {
    Circuit,
    LINEAR_DEGREE,
    MULTIPLIER_BYTES,
    POINT_BYTES,
    PRODUCT_DEGREE,
    SCALAR_BYTES,
    offsetOf,
    parseCircuit,
    read
} from "./Circuit.sol";
import {Claims} from "./Claims.sol";
import {minus, plus, times} from "./Field.sol";
import {IVerifier, Pairing} from "./IVerifier.sol";
import {Opening, Openings} from "./Opening.sol";
import {Pairings} from "./Pairings.sol";
import {Sum, Sums} from "./Sum.sol";
import {Sumcheck} from "./Sumcheck.sol";
import {Transcript, scalarAt} from "./Transcript.sol";
import {CELLS, PLACE, PRODUCTS, Values} from "./Values.sol";

/// @dev The calldata offsets of the statement's parts and of the proof's commitments.
struct Offsets {
    uint256 multipliers;
    uint256 weights;
    uint256 batch;
    uint256 outputs;
    uint256 witness;
    uint256 pads;
    uint256 helpers;
}

/// @title The verifier of docs/proof-system.md
/// @author The Covey authors
/// @notice The twin of prover/proof/verifier.py: the same steps, in the same order.
/// @dev Every unchecked sum here is of offsets and counts, which are far below 2^64.
contract Verifier is IVerifier {
    bytes32 private constant _DOMAIN = keccak256("covey/1/proof/transcript");
    uint256 private constant _MULTIPLIER_LIMIT = 1 << 24;
    uint256 private constant _SCALE_BYTES = 8;

    /// @notice A part of the statement, or the proof, is not as long as the circuit says.
    error WrongLength(string part, uint256 expected, uint256 found);
    /// @notice A multiplier lies outside the range that the statement allows.
    error MultiplierOutOfRange(uint256 number);
    /// @notice The proof does not show that this model gives these outputs on this batch.
    error InvalidProof();

    /// @inheritdoc IVerifier
    function verify(
        bytes32 context,
        bytes calldata circuit,
        bytes calldata model,
        bytes calldata batch,
        bytes calldata outputs,
        bytes calldata proof
    ) external view {
        uint256 tauG2 = offsetOf(circuit);
        Pairing memory pairing = pendingPairing(context, circuit, model, batch, outputs, proof);
        if (!Pairings.holds(pairing, tauG2)) revert InvalidProof();
    }

    /// @inheritdoc IVerifier
    function pairingsHold(
        uint256[4] calldata tauG2,
        Pairing[] calldata pending
    ) external view returns (bool) {
        uint256 offset;
        assembly ("memory-safe") {
            offset := tauG2
        }
        return Pairings.holds(Pairings.join(pending), offset);
    }

    /// @inheritdoc IVerifier
    function pendingPairing(
        bytes32 context,
        bytes calldata circuit,
        bytes calldata model,
        bytes calldata batch,
        bytes calldata outputs,
        bytes calldata proof
    ) public view returns (Pairing memory) {
        Transcript memory transcript = Transcript(
            keccak256(
                abi.encode(
                    _DOMAIN,
                    context,
                    keccak256(circuit),
                    keccak256(model),
                    keccak256(batch),
                    keccak256(outputs)
                )
            ),
            offsetOf(proof),
            offsetOf(proof)
        );
        Circuit memory parsed = parseCircuit(circuit);
        Offsets memory at = _readStatement(parsed, model, batch, outputs);
        _requireLength("proof", _proofLength(parsed), proof.length);
        return _reduce(parsed, at, transcript);
    }

    function _reduce(
        Circuit memory circuit,
        Offsets memory at,
        Transcript memory transcript
    ) private view returns (Pairing memory) {
        at.witness = transcript.readPoints(circuit.witnessColumns);
        at.pads = transcript.readPoints(1);
        Challenges memory challenges = Weighing.start(circuit, transcript.challenge());
        at.helpers = transcript.readPoints(circuit.helperColumns);
        challenges.setRho(circuit, transcript.challenge());
        challenges.setLambda(circuit, transcript.challenge());

        uint256 claim = _checkProducts(circuit, challenges, transcript, at.multipliers);
        claim = minus(claim, Claims.publicTotal(circuit, challenges.values, at.outputs));
        claim = Sumcheck.run(
            transcript,
            challenges.values.from(CELLS),
            claim,
            circuit.addressBits,
            LINEAR_DEGREE
        );
        challenges.sumAxes(circuit.cellAxes, circuit.blocks);
        challenges.selectBlocks(circuit);

        Opening memory opening = Openings.readFrom(transcript, circuit);
        uint256 scale = Claims.cellWeight(circuit, challenges);
        uint256 crossInverse = opening.crossInverse(circuit, challenges, scale, claim);
        Sum memory left = Sums.from(opening.cross);
        _addColumns(left, circuit, challenges.values, at, times(opening.gamma, opening.gamma));
        return opening.pairing(left, at.pads, crossInverse);
    }

    /// @dev Runs the product sumcheck, and returns the one linear claim that all checks become.
    function _checkProducts(
        Circuit memory circuit,
        Challenges memory challenges,
        Transcript memory transcript,
        uint256 multipliers
    ) private pure returns (uint256 claim) {
        unchecked {
            Values point = challenges.values.from(PRODUCTS);
            uint256 total = scalarAt(transcript.readScalars(1), 0);
            uint256 left = Sumcheck.run(
                transcript,
                point,
                total,
                circuit.variables + 1,
                PRODUCT_DEGREE
            );
            challenges.t = point.get(2 * circuit.variables + 1);
            uint256 factors = transcript.readScalars(circuit.factorCount);
            uint256 mu = challenges.mu = transcript.challenge();
            challenges.weighFactors(circuit);
            challenges.evaluateScalars(circuit, multipliers);
            challenges.sumAxes(circuit.publicAxes, circuit.cellAxes);

            for (uint256 factor = circuit.factorCount; factor != 0;) {
                claim = times(plus(claim, scalarAt(factors, --factor)), mu);
            }
            uint256 onProducts = minus(left, Claims.products(circuit, challenges, factors));
            return minus(times(plus(claim, onProducts), mu), total);
        }
    }

    /// @dev Adds the commitment to the memory with its column variables bound, times `scale`.
    function _addColumns(
        Sum memory sum,
        Circuit memory circuit,
        Values values,
        Offsets memory at,
        uint256 scale
    ) private view {
        uint256[4] memory points = [at.weights, at.witness, at.helpers, at.batch];
        uint256[4] memory counts = [
            circuit.weightColumns,
            circuit.witnessColumns,
            circuit.helperColumns,
            circuit.batchColumns
        ];
        unchecked {
            uint256 record = circuit.columns;
            for (uint256 section = 0; section < 4; ++section) {
                uint256 point = points[section];
                uint256 end = record + PLACE * counts[section];
                for (; record < end; record += PLACE) {
                    sum.add(point, times(scale, values.named(record)));
                    point += POINT_BYTES;
                }
            }
        }
    }

    function _readStatement(
        Circuit memory circuit,
        bytes calldata model,
        bytes calldata batch,
        bytes calldata outputs
    ) private pure returns (Offsets memory at) {
        unchecked {
            uint256 multipliers = circuit.multiplierCount * MULTIPLIER_BYTES;
            uint256 rest = circuit.weightColumns * POINT_BYTES + circuit.scaleCount * _SCALE_BYTES;
            _requireLength("model", multipliers + rest, model.length);
            at.multipliers = offsetOf(model);
            at.weights = at.multipliers + multipliers;
            for (uint256 number = 0; number < circuit.multiplierCount; ++number) {
                uint256 multiplier = read(
                    at.multipliers + number * MULTIPLIER_BYTES,
                    MULTIPLIER_BYTES
                );
                if (multiplier >= _MULTIPLIER_LIMIT) revert MultiplierOutOfRange(number);
            }
            _requireLength("batch", circuit.batchColumns * POINT_BYTES, batch.length);
            _requireLength("outputs", circuit.outputsLength, outputs.length);
            (at.batch, at.outputs) = (offsetOf(batch), offsetOf(outputs));
        }
    }

    function _proofLength(Circuit memory circuit) private pure returns (uint256) {
        unchecked {
            uint256 commitments = circuit.witnessColumns + 1 + circuit.helperColumns;
            return
                commitments * POINT_BYTES +
                Sumcheck.scalarCount(circuit) * SCALAR_BYTES +
                Openings.length(circuit);
        }
    }

    function _requireLength(string memory part, uint256 expected, uint256 found) private pure {
        if (found != expected) revert WrongLength(part, expected, found);
    }
}
