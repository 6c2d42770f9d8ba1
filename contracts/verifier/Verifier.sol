// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {CELLS, Challenges, PRODUCTS, Weighing, ZERO_CHECK} from "./Challenges.sol";
import {
    Circuit,
    LINEAR_DEGREE,
    POINT_BYTES,
    PRODUCT_DEGREE,
    SCALAR_BYTES,
    paddedCount,
    parseCircuit
} from "./Circuit.sol";
import {Claims} from "./Claims.sol";
import {minus, offsetOf, plus, read, times} from "./Field.sol";
import {IVerifier} from "./IVerifier.sol";
import {Opening, Openings} from "./Opening.sol";
import {Sum} from "./Sum.sol";
import {Transcript} from "./Transcript.sol";

/// @dev The calldata offsets of the statement's parts and of the proof's commitments.
struct Offsets {
    uint256 tauG2;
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
    uint256 private constant _MULTIPLIER_BYTES = 4;
    uint256 private constant _MULTIPLIER_LIMIT = 1 << 24;
    uint256 private constant _STEP_BYTES = 8;

    /// @notice A part of the statement, or the proof, is not as long as the circuit says.
    error WrongLength(string part, uint256 expected, uint256 found);
    /// @notice A multiplier is so large that a sum could wrap around.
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
        at.tauG2 = offsetOf(circuit);
        _requireLength("proof", _proofLength(parsed), proof.length);
        _verify(parsed, at, transcript);
    }

    function _verify(
        Circuit memory circuit,
        Offsets memory at,
        Transcript memory transcript
    ) private view {
        at.witness = transcript.readPoints(circuit.witnessColumns);
        at.pads = transcript.readPoints(1);
        Challenges memory challenges = Weighing.start(
            circuit,
            at.multipliers,
            transcript.challenge()
        );
        at.helpers = transcript.readPoints(circuit.helperColumns);
        challenges.setSquares(ZERO_CHECK, circuit.variables, transcript.challenge());
        Claims.weighRelations(circuit, challenges, transcript.challenge());

        uint256 claim = _checkProducts(circuit, challenges, transcript);
        claim = minus(claim, Claims.publicTotal(circuit, challenges, at.outputs));
        claim = _sumcheck(transcript, challenges, claim, CELLS, circuit.addressBits, LINEAR_DEGREE);

        Opening memory opening = Openings.readFrom(transcript);
        uint256 crossInverse = opening.crossInverse(
            circuit,
            challenges,
            Claims.cellWeight(circuit, challenges),
            claim
        );
        Sum memory columns = _combineColumns(circuit, challenges, at, plus(1, opening.mix));
        if (!opening.holds(columns, at.pads, crossInverse, at.tauG2)) revert InvalidProof();
    }

    /// @dev Runs the product sumcheck, and returns the one linear claim that all checks become.
    function _checkProducts(
        Circuit memory circuit,
        Challenges memory challenges,
        Transcript memory transcript
    ) private pure returns (uint256 claim) {
        unchecked {
            uint256 total = transcript.readScalar();
            uint256 left = _sumcheck(
                transcript,
                challenges,
                total,
                PRODUCTS,
                circuit.variables + 1,
                PRODUCT_DEGREE
            );
            challenges.masking = challenges.coordinate(PRODUCTS + circuit.variables);
            uint256 factors = transcript.cursor;
            for (uint256 factor = 0; factor < circuit.factorCount; ++factor)
                transcript.readScalar();
            uint256 weight = challenges.claimWeight = transcript.challenge();
            Claims.weighFactors(circuit, challenges);

            for (uint256 factor = circuit.factorCount; factor > 0; --factor) {
                claim = times(
                    plus(claim, read(factors + SCALAR_BYTES * (factor - 1), SCALAR_BYTES)),
                    weight
                );
            }
            uint256 onProducts = minus(left, Claims.products(circuit, challenges, factors));
            return minus(times(plus(claim, onProducts), weight), total);
        }
    }

    /// @dev Returns the claim that is left. The linear coefficient is whatever fits the claim.
    function _sumcheck(
        Transcript memory transcript,
        Challenges memory challenges,
        uint256 claim,
        uint256 source,
        uint256 rounds,
        uint256 degree
    ) private pure returns (uint256) {
        unchecked {
            for (uint256 round = 0; round < rounds; ++round) {
                uint256 first = transcript.readScalar();
                uint256 second = transcript.readScalar();
                (uint256 third, uint256 fourth) = (0, 0);
                if (degree == PRODUCT_DEGREE)
                    (third, fourth) = (transcript.readScalar(), transcript.readScalar());
                uint256 x = transcript.challenge();
                challenges.setCoordinate(source + round, x);
                // Five reduced numbers add up to less than 2^256.
                uint256 linear = minus(claim, plus(0, 2 * first + second + third + fourth));
                claim = times(times(times(fourth, x) + third, x) + second, x);
                claim = plus(times(claim + linear, x), first);
            }
            return claim;
        }
    }

    /// @dev The commitment to the memory with its column variables bound, times `scale`.
    function _combineColumns(
        Circuit memory circuit,
        Challenges memory challenges,
        Offsets memory at,
        uint256 scale
    ) private view returns (Sum memory sum) {
        uint256[3][4] memory sections = [
            [at.weights, circuit.weightStart, circuit.weightColumns],
            [at.witness, circuit.witnessStart, circuit.witnessColumns],
            [at.helpers, circuit.helperStart, circuit.helperColumns],
            [at.batch, circuit.batchStart, circuit.batchColumns]
        ];
        unchecked {
            uint256 power = circuit.columnPower;
            for (uint256 section = 0; section < 4; ++section) {
                (uint256 point, uint256 column) = (sections[section][0], sections[section][1]);
                for (uint256 end = column + sections[section][2]; column < end; ++column) {
                    sum.add(
                        point,
                        times(scale, challenges.selector(circuit, column << power, power))
                    );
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
            uint256 multipliers = circuit.multiplierCount * _MULTIPLIER_BYTES;
            uint256 rest = circuit.weightColumns * POINT_BYTES + circuit.stepCount * _STEP_BYTES;
            _requireLength("model", multipliers + rest, model.length);
            at.multipliers = offsetOf(model);
            at.weights = at.multipliers + multipliers;
            for (uint256 number = 0; number < circuit.multiplierCount; ++number) {
                uint256 multiplier = read(
                    at.multipliers + number * _MULTIPLIER_BYTES,
                    _MULTIPLIER_BYTES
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
                commitments * POINT_BYTES + paddedCount(circuit) * SCALAR_BYTES + Openings.LENGTH;
        }
    }

    function _requireLength(string memory part, uint256 expected, uint256 found) private pure {
        if (found != expected) revert WrongLength(part, expected, found);
    }
}
