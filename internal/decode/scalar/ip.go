package scalar

import (
	"encoding/binary"
	"math/bits"
)

// mappedPrefix precedes an IPv4 address inside an IPv6 one.
const mappedPrefix = "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\xff\xff"

func parseIPv4Column(dst, s []byte) bool {
	var full [16]byte
	if !parseIPv6Column(full[:], s) || string(full[:12]) != mappedPrefix {
		return false
	}
	storeIPv4(dst, binary.BigEndian.Uint32(full[12:]))
	return true
}

func parseIPv6Column(dst, s []byte) bool {
	v, ok := parseIPv4(s)
	if !ok {
		return parseIPv6((*[16]byte)(dst), s)
	}
	storeIPv4(dst, v)
	return true
}

// storeIPv4 writes an address for a column of either kind.
func storeIPv4(dst []byte, address uint32) {
	if len(dst) == 4 {
		binary.LittleEndian.PutUint32(dst, address)
		return
	}
	binary.BigEndian.PutUint64(dst, 0)
	binary.BigEndian.PutUint64(dst[8:], 0xffff<<32|uint64(address))
}

// ipv4Window is how many bytes parseIPv4Prefix may read.
const ipv4Window = 20

func parseIPv4(s []byte) (address uint32, ok bool) {
	var padded [ipv4Window]byte
	copy(padded[:], s)
	address, n := parseIPv4Prefix(&padded)
	return address, n > 0 && n == len(s)
}

// parseIPv4Prefix returns the address at the start of s and its length, or a length of 0. It rejects
// leading zeros, which some software reads as octal. It has no branch on the length of a part,
// since that would be unpredictable.
func parseIPv4Prefix(s *[ipv4Window]byte) (address uint32, n int) {
	var invalid, separator uint32
	for range 4 {
		invalid |= separator
		w := binary.LittleEndian.Uint32(s[n&15:]) ^ 0x30303030
		size := uint(bits.TrailingZeros32((w|(w+0x76767676))&0x808080|1<<31)) &^ 7 // of up to 3 digits, in bits
		digits := w << ((24 - size) & 31)
		v := digits&0xff*100 + digits>>8&0xff*10 + digits>>16&0xff
		minimum := uint32(uint64(0x64_0a_00_ff) >> (size & 63) & 0xff) // for no digits, one, two and three
		invalid |= (v | (v - minimum)) >> 8
		separator = w>>(size&31)&0xff ^ ('.' ^ '0')
		address, n = address<<8|v, n+int(size/8)+1
	}
	if invalid != 0 {
		return 0, 0
	}
	return address, n - 1
}

// hexTable is read-only. It contains each hexadecimal digit's value, and 0xff for other bytes.
var hexTable = func() (table [256]byte) {
	for c := range table {
		table[c] = 0xff
	}
	for v := range byte(16) {
		table["0123456789abcdef"[v]], table["0123456789ABCDEF"[v]] = v, v
	}
	return table
}()

func parseIPv6(dst *[16]byte, s []byte) bool {
	n, gap, i := 0, -1, 0 // bytes written, the index of :: among them, and the index in s
	if len(s) >= 2 && s[0] == ':' && s[1] == ':' {
		gap, i = 0, 2
	}
	for i < len(s) {
		start, group := i, uint16(0)
		for ; i < len(s) && hexTable[s[i]] < 16; i++ {
			group = group<<4 | uint16(hexTable[s[i]])
		}
		if i == start || i-start > 4 || n == 16 {
			return false
		}
		if i < len(s) && s[i] == '.' {
			v, ok := parseIPv4(s[start:])
			if !ok || n > 12 {
				return false
			}
			binary.BigEndian.PutUint32(dst[n:], v)
			n += 4
			break
		}
		binary.BigEndian.PutUint16(dst[n:], group)
		n += 2
		if i == len(s) {
			break
		}
		i++
		if s[i-1] != ':' || i == len(s) {
			return false
		}
		if s[i] == ':' && gap < 0 {
			gap, i = n, i+1
		}
	}
	if gap < 0 || n == 16 {
		return gap < 0 && n == 16
	}
	copy(dst[gap+16-n:], dst[gap:n])
	clear(dst[gap : gap+16-n])
	return true
}
