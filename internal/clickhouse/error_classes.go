package clickhouse

import (
	"errors"
	"strings"

	"github.com/ClickHouse/ch-go/proto"
)

// IsServerError reports whether ClickHouse reported err.
func IsServerError(err error) bool { return ErrorCode(err) != 0 }

// IsTooManyParts reports whether an insert failed because merges are behind.
func IsTooManyParts(err error) bool { return ErrorCode(err) == proto.ErrTooManyParts }

// IsMemoryLimitExceeded reports whether a query exceeded a memory limit of the server.
func IsMemoryLimitExceeded(err error) bool { return ErrorCode(err) == proto.ErrMemoryLimitExceeded }

// IsUnknownDatabase reports whether a database does not exist.
func IsUnknownDatabase(err error) bool { return ErrorCode(err) == proto.ErrUnknownDatabase }

// IsReadOnly reports whether the user or the table is read-only.
func IsReadOnly(err error) bool {
	code := ErrorCode(err)
	return code == proto.ErrReadonly || code == proto.ErrTableIsReadOnly
}

// IsAccessDenied reports whether authentication failed or the user is missing a grant.
func IsAccessDenied(err error) bool { return isAccessCode(ErrorCode(err)) }

// IsViewError reports whether an insert failed in a materialized view or in its target.
func IsViewError(err error) bool { return messageContains(err, "while pushing to view") }

// IsDiskError reports whether the server failed to write a file. The server may then have recorded
// a deduplication token and lost the part.
func IsDiskError(err error) bool {
	switch ErrorCode(err) {
	case proto.ErrNotEnoughSpace, proto.ErrCannotWriteToFileDescriptor, proto.ErrCannotOpenFile, proto.ErrCannotFsync,
		proto.ErrAtomicRenameFail, proto.ErrSystemError:
		return true
	case proto.ErrStdException:
		return messageContains(err, "filesystem")
	}
	return false
}

// IsValueError reports whether err has a code that the value of one row can cause. Only validation
// can confirm the cause, because a broken view fails with the same codes.
func IsValueError(err error) bool {
	switch ErrorCode(err) {
	case // Text that does not parse.
		proto.ErrCannotParseText, proto.ErrCannotParseEscapeSequence, proto.ErrCannotParseQuotedString,
		proto.ErrCannotParseInputAssertionFailed, proto.ErrCannotParseDate, proto.ErrCannotParseDatetime, proto.ErrCannotParseNumber,
		proto.ErrCannotParseUUID, proto.ErrCannotParseDomainValueFromString, proto.ErrCannotParseBool,
		proto.ErrCannotParseIpv4, proto.ErrCannotParseIpv6,
		// Truncated or malformed data.
		proto.ErrAttemptToReadAfterEOF, proto.ErrCannotReadAllData, proto.ErrIncorrectData, proto.ErrCannotReadArrayFromText,
		proto.ErrTooLargeStringSize, proto.ErrUnexpectedDataAfterParsedValue,
		// An argument outside the domain of a function.
		proto.ErrBadArguments, proto.ErrIllegalTypeOfArgument, proto.ErrIllegalColumn, proto.ErrTypeMismatch, proto.ErrArgumentOutOfBound,
		proto.ErrCannotConvertType, proto.ErrIncorrectQuery, proto.ErrTooLargeArraySize, proto.ErrIllegalDivision,
		proto.ErrSizesOfArraysDontMatch, proto.ErrValueIsOutOfRangeOfDataType, proto.ErrCannotInsertNullInOrdinaryColumn,
		proto.ErrDecimalOverflow, proto.ErrCannotCompileRegexp, proto.ErrUnknownElementOfEnum,
		// A rule of the table.
		proto.ErrFunctionThrowIfValueIsNonZero, proto.ErrViolatedConstraint:
		return true
	}
	return false
}

// MayBeValueError extends IsValueError to every code that is not known to have another cause. Such an
// error is attributed to a row only if the same statement accepts another row.
func MayBeValueError(err error) bool {
	code := ErrorCode(err)
	hasOtherCause := code == 0 || code == proto.ErrKeeperException || isSafeToLog(code) || IsDiskError(err)
	return IsValueError(err) || !hasOtherCause
}

// isSafeToLog reports whether the message for code describes only the server, the schema or the query.
func isSafeToLog(code proto.Error) bool {
	switch code {
	case // A missing or duplicate object.
		proto.ErrNoSuchColumnInTable, proto.ErrUnknownFunction, proto.ErrUnknownIdentifier, proto.ErrUnknownType, proto.ErrUnknownStorage,
		proto.ErrTableAlreadyExists, proto.ErrUnknownTable, proto.ErrUnknownDatabase, proto.ErrDatabaseAlreadyExists,
		proto.ErrUnknownSetting, proto.ErrNoElementsInConfig, proto.ErrClusterDoesntExist,
		// An exceeded limit or a canceled query.
		proto.ErrTooManyRows, proto.ErrTimeoutExceeded, proto.ErrTooSlow, proto.ErrQuotaExceeded, proto.ErrTooManySimultaneousQueries,
		proto.ErrNoFreeConnection, proto.ErrQueryWithSameIDIsAlreadyRunning, proto.ErrAborted, proto.ErrMemoryLimitExceeded,
		proto.ErrTooManyParts, proto.ErrTooManyBytes, proto.ErrQueryWasCancelled, proto.ErrTooManyRowsOrBytes, proto.ErrCannotScheduleTask,
		proto.ErrDeadlockAvoided, proto.ErrTooManyMutations, proto.ErrServerOverloaded,
		// A server that does not accept the write.
		proto.ErrReadonly, proto.ErrTableIsReadOnly, proto.ErrNotEnoughSpace, proto.ErrSettingConstraintViolation,
		// The connections to other servers.
		proto.ErrSocketTimeout, proto.ErrNetworkError, proto.ErrNoZookeeper, proto.ErrAllConnectionTriesFailed, proto.ErrTooFewLiveReplicas,
		proto.ErrUnsatisfiedQuorumForPreviousWrite, proto.ErrReplicaIsNotInQuorum, proto.ErrUnknownStatusOfInsert,
		// The message of throwIf is a constant.
		proto.ErrFunctionThrowIfValueIsNonZero:
		return true
	}
	return isAccessCode(code)
}

func isAccessCode(code proto.Error) bool {
	return isAuthenticationCode(code) || code == proto.ErrAccessDenied
}

func isAuthenticationCode(code proto.Error) bool {
	switch code {
	case proto.ErrAuthenticationFailed, proto.ErrWrongPassword, proto.ErrRequiredPassword, proto.ErrUnknownUser, proto.ErrIPAddressNotAllowed:
		return true
	}
	return false
}

func messageContains(err error, text string) bool {
	e, ok := errors.AsType[*ServerError](err)
	return ok && strings.Contains(e.Message, text)
}
